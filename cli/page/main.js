function showHeader() {
  const {processes} = report;
  const programs = [...new Set(processes.map((process) => baseName(process.executable)))].join(', ');
  document.title = `${programs} · Tidemark report`;
  byId('title').textContent = programs;
  const [{executable, pid, leaks, exited, uptime_ms: uptime}] = processes;
  byId('subtitle').textContent = processes.length > 1 ? `${processes.length} processes, merged` :
      `${executable} · pid ${pid} · leaks=${leaks} · ` +
          `${exited ? 'exited' : 'running'} after ${readableDuration(uptime * 1000)}`;
}

function showTiles() {
  const tile = (label, value, detail, className = '') => byId('tiles').append(element(
      'div', `tile ${className}`, element('span', 'faint', label), element('b', '', value),
      element('span', 'faint', detail)));
  const {leaked, reclaimed, sites, cycles, processes} = report;
  const since = report.base ? ' since the base' : '';
  const scans = processes.flatMap((process) => process.scans);
  tile(`Leaked${since}`, readableBytes(leaked.bytes), count(leaked.blocks, 'block'),
       leaked.blocks ? 'bad' : '');
  tile('Leak rate', `${readableBytes(sum(sites.map((site) => site.bytes_per_second)))}/s`,
       `from ${count(sites.length, 'site')}`);
  tile(`Reclaimed${since}`, readableBytes(reclaimed.bytes),
       `${count(reclaimed.pages, 'page')} released`);
  tile('Live', readableBytes(sum(report.pages.map((page) => page.live_bytes))),
       `on ${count(report.pages.filter((page) => page.live_bytes).length, 'page')}`);
  tile('Longest pause',
       readableDuration(largest([cycles.pause_max_us, ...scans.map((scan) => scan.pause_us)])),
       `${count(scans.length, 'scan')}, ${count(cycles.young + cycles.full, 'cycle')}`);
}

function fillSection(id, nodes) {
  byId(id).hidden = !nodes.length;
  for (const node of nodes) byId(id).append(node);
}

function describeGrowth(growth) {
  return element(
      'div', 'growth',
      element('p', '', element('b', '', frameAt(growth.own_frame).name),
              ` holds ${amount(growth)}, growing by ${readableBytes(growth.bytes_per_second)}/s`),
      element('p', 'code', `${growth.root.kind} ${growth.root.name}`),
      ...growth.path.map((frame) => element('p', 'code faint', `→ ${origin(frame)}`)));
}

function addSection(title, ...children) {
  byId('more').append(element('section', '', element('h2', '', title), ...children));
}

function addTable(title, headings, rows) {
  if (!rows.length) return;
  const row = (tag, cells) => element('tr', '', ...cells.map((cell) => element(tag, '', cell)));
  const table = element('table', '', row('th', headings));
  for (const cells of rows) table.append(row('td', cells));
  addSection(title, element('div', 'scroll', table));
}

function showTables() {
  addTable('Time by phase', ['Phase', 'Total'], Object.entries(report.cycles.phase_us)
      .filter(([, time]) => time).map(([phase, time]) => [phase, readableDuration(time)]));
  addTable('Regions', ['Name', 'Limit', 'Live', 'Reclaimed'], report.regions.map((region) => [
    region.name, region.limit_bytes ? readableBytes(region.limit_bytes) : 'none',
    readableBytes(region.live_bytes), readableBytes(region.reclaimed_bytes)]));
  addTable('References', ['Strength', 'Encountered', 'Discovered', 'Cleared'],
           Object.entries(report.references).filter(([, counts]) => sum(Object.values(counts)))
               .map(([strength, counts]) => [strength, ...Object.values(counts)]));
  addTable('Less than in the base', ['Site', 'By'],
           (report.base?.shrunk ?? []).map((site) => [origin(site.own_frame), amount(site)]));
  addTable('Sites that hide pointers', ['No longer counted or reclaimed'],
           report.hides_pointers.map((site) => [origin(site.own_frame)]));
  addTable('Suppressions used', ['Pattern', 'Suppressed'],
           report.suppressed.map((entry) => [entry.pattern, amount(entry)]));
}

function main() {
  showHeader();
  showTiles();
  fillSection('notes', report.notes.map((note) => element('p', '', note)));
  fillSection('growing', report.growing.map(describeGrowth));
  byId('flame-section').hidden = !report.sites.length;
  legend('memory-legend', MEMORY_COLOURS);

  const {young, full, cancelled, marking, pause_histogram: histogram} = report.cycles;
  const cyclePauses = element('div');
  if (sum(histogram)) {
    const cycles = `${young} young, ${full} full, ${cancelled} cancelled; ${marking} marking`;
    addSection('Cycle pauses', element('p', 'faint', cycles), cyclePauses);
  }
  showTables();

  const choice = byId('process');
  choice.hidden = report.processes.length < 2;
  for (const {executable, pid} of report.processes) {
    choice.add(new Option(`${baseName(executable)}, pid ${pid}`));
  }

  const views = [PageMap, FlameGraph].map((View) => new View((site) => sites.choose(site)));
  const sites = new SiteList((site) => views.forEach((view) => view.draw(site)));
  const draw = () => {
    views.forEach((view) => view.draw(sites.chosen));
    drawScans(report.processes[choice.selectedIndex]);
    if (sum(histogram)) drawPauseHistogram(cyclePauses, histogram);
  };
  draw();
  choice.onchange = window.onresize = matchMedia('(prefers-color-scheme: dark)').onchange = draw;
}

main();
