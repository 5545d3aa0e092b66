// The list of sites, and the details of the chosen one.
class SiteList {
  static ROWS_AT_ONCE = 100;

  constructor(onChoose) {
    this.onChoose = onChoose;
    this.list = byId('sites');
    this.list.onscroll = () => {
      if (this.list.scrollTop + 2 * this.list.clientHeight > this.list.scrollHeight) this.addRows();
    };
    byId('filter').oninput = (event) => this.filter(event.target.value.toLowerCase());
    this.filter('');
    this.showDetail();
  }

  filter(text) {
    const matching = report.frame_table.map(
        (frame) => `${frame.name} ${frame.place}`.toLowerCase().includes(text));
    this.matches = [...report.sites.keys()].filter(
        (site) => !text || report.sites[site].frames.some((frame) => matching[frame]));
    this.rows = new Map();
    this.list.replaceChildren();
    if (!this.matches.length) {
      this.list.append(element('p', 'faint', text ? 'No site matches.' : 'No leaks were found.'));
    }
    this.addRows();
  }

  addRows() {
    for (const position of this.matches.slice(this.rows.size).slice(0, SiteList.ROWS_AT_ONCE)) {
      const site = report.sites[position];
      const frame = frameAt(site.own_frame);
      const share = element('span', 'share');
      share.style.width = `${100 * site.bytes / report.sites[0].bytes}%`;
      if (!site.leaked.blocks) share.style.background = 'var(--reclaimed)';
      const rate = site.bytes_per_second ? ` · ${readableBytes(site.bytes_per_second)}/s` : '';
      const row = element(
          'button', 'site', element('b', '', frame.name), element('b', '', readableBytes(site.bytes)),
          element('span', 'faint', frame.place === frame.name ? '' : baseName(frame.place)),
          element('span', 'faint', count(site.blocks, 'block') + rate), share);
      row.ariaPressed = position === this.chosen;
      row.onclick = () => this.choose(position === this.chosen ? undefined : position);
      this.rows.set(position, row);
      this.list.append(row);
    }
  }

  choose(position) {
    this.chosen = position;
    for (const [site, row] of this.rows) row.ariaPressed = site === position;
    this.showDetail();
    this.onChoose(position);
  }

  // With no site chosen, of the worst.
  showDetail() {
    const position = this.chosen ?? 0;
    const site = report.sites[position];
    if (!site) return;
    const losses = ['leaked', 'reclaimed'].filter((kind) => site[kind].blocks);
    byId('detail').replaceChildren(
        element('h2', '', frameAt(site.own_frame).name),
        element('p', '', losses.map((kind) => `${amount(site[kind])} ${kind}`).join(', ')),
        element('p', 'faint',
                `First seen at ${readableDuration(site.first_seen_ms * 1000)}, ` +
                    `last grew at ${readableDuration(site.last_seen_ms * 1000)}`),
        ...SiteList.describeStructures(position), element('h3', '', 'Allocated by'),
        ...site.frames.map((frame) => {
          const row = element('p', `code frame ${frame === site.own_frame ? 'own' : ''}`,
                              origin(frame), frameAt(frame).inlined ? ' (inlined)' : '');
          row.title = frameAt(frame).full_name;
          return row;
        }));
  }

  static describeStructures(position) {
    const line = (tally, relation, site) =>
        element('p', 'code', `${amount(tally)} ${relation} ${origin(report.sites[site].own_frame)}`);
    const nodes = [];
    for (const {site, cycle, members} of report.structures) {
      const member = members.find((member) => member.site === position);
      if (site === position) {
        nodes.push(element('h3', '', `A lost ${cycle ? 'cycle' : 'structure'}, which holds`),
                   ...members.map((member) => line(member, 'from', member.site)));
      } else if (member) {
        nodes.push(element('h3', '', 'Part of a lost structure'), line(member, 'under', site));
      }
    }
    return nodes;
  }
}
