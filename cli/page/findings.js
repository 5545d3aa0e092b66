// The list of findings, its filter, and the details of the chosen one.
class FindingList {
  static ROWS_AT_ONCE = 100;

  // `onChange` gets a selection: the parts that are `matching` the filter and, if there is a filter
  // or a chosen finding, the parts that are `lit` and a `name` for them.
  constructor(onChange) {
    this.onChange = onChange;
    this.list = byId('findings');
    this.list.onscroll = () => {
      if (this.list.scrollTop + 2 * this.list.clientHeight > this.list.scrollHeight) this.addRows();
    };
    this.list.onkeydown = ({key, target}) => {
      if (key === 'ArrowDown') target.nextElementSibling?.focus();
      if (key === 'ArrowUp') target.previousElementSibling?.focus();
    };
    byId('filter').oninput = (event) => this.filter(event.target.value.trim().toLowerCase());
    this.filter('');
  }

  filter(text) {
    this.text = text;
    const found = frameTable.map((frame) => frame.searched.includes(text));
    this.matching = new Set(parts.filter((part) => !text || part.frames.some((at) => found[at])));
    this.matches = report.findings.filter(
        (finding) => finding.parts.some((part) => this.matching.has(part)));
    this.rows = new Map();
    this.list.replaceChildren();
    this.addRows();
    byId('findings-caption').textContent = this.describeList();
    this.choose(this.matches.includes(this.chosen) ? this.chosen : undefined);
  }

  describeList() {
    const listed = `${count(report.findings.length, 'finding')} listed`;
    if (!this.text) return report.more_findings && `${listed}, ${report.more_findings}.`;
    if (!this.matches.length) return `No match among the ${listed}.${FindingList.caveat()}`;
    const bytes = readableBytes(sum([...this.matching].map((part) => part.bytes)));
    return `${this.matches.length} of the ${listed}; the matching stacks lost ${bytes}.` +
        FindingList.caveat();
  }

  static caveat() {
    const unlisted = sum(report.findings.map((finding) => finding.rest?.stacks ?? 0));
    if (!unlisted) return '';
    return ` The page has no room for ${count(unlisted, 'stack')}; those match by their finding.`;
  }

  addRows() {
    for (const finding of this.matches.slice(this.rows.size).slice(0, FindingList.ROWS_AT_ONCE)) {
      const share = element('span', 'share');
      share.style.width = `${100 * finding.bytes / report.findings[0].bytes}%`;
      if (!finding.leaked) share.style.background = 'var(--reclaimed)';
      const row = element(
          'button', 'finding', element('b', '', finding.name), element('b', '', finding.size),
          element('span', 'faint', finding.place.slice(finding.place.lastIndexOf('/') + 1)),
          element('span', 'faint', finding.blocks + (finding.rate && ` · ${finding.rate}`)), share);
      row.ariaPressed = finding === this.chosen;
      row.onclick = () => this.choose(finding === this.chosen ? undefined : finding);
      this.rows.set(finding, row);
      this.list.append(row);
    }
  }

  choose(chosen) {
    this.chosen = chosen;
    for (const [finding, row] of this.rows) row.ariaPressed = finding === chosen;
    this.showDetail(chosen ?? this.matches[0]);
    const {matching, text} = this;
    const lit = chosen ? new Set(chosen.parts.filter((part) => matching.has(part))) :
        text ? matching : undefined;
    this.selection = {matching, lit, text, name: chosen?.name ?? 'the matching stacks'};
    this.onChange(this.selection);
  }

  // Brings a finding that was chosen elsewhere into the list's view, without moving the page.
  reveal(finding) {
    while (this.matches.includes(finding) && !this.rows.has(finding)) this.addRows();
    this.choose(finding);
    const row = this.rows.get(finding);
    const top = (node) => node.getBoundingClientRect().top;
    if (row) this.list.scrollTop += top(row) - top(this.list);
  }

  showDetail(finding) {
    const detail = byId('detail');
    if (!finding) return detail.replaceChildren();
    const signatures = Object.assign(element('input'), {
      type: 'checkbox', checked: detail.classList.contains('signatures'),
      onchange: () => detail.classList.toggle('signatures', signatures.checked)});
    detail.replaceChildren(
        element('h2', '', finding.name), paragraph('code', finding.place),
        paragraph('', finding.losses), paragraph('faint', `In ${finding.pids}`),
        paragraph('', finding.structure), element('label', '', signatures, 'Full names'),
        ...this.describeBranches(finding.callers, () => ''),
        paragraph('caption', finding.more_callers),
        ...this.describeBranches(finding.holds, (branch) => ` held, from ${branch.origin}`),
        paragraph('caption', finding.more_holds));
    detail.scrollTop = 0;
  }

  // Each branch is shown by its largest stack that matches the filter.
  describeBranches(branches, relation) {
    return branches.flatMap((branch) => {
      const part = branch.parts.find((part) => this.matching.has(part));
      if (!part) return [];
      return [element('h3', '', `${branch.amount}${relation(branch)}`,
                      element('span', 'faint', ` · ${part.pids}`)), describeStack(part)];
    });
  }
}
