function showOpening() {
  document.title = `${report.title}: ${report.verdict} · Tidemark report`;
  byId('title').textContent = report.title;
  const [headline, ...rest] = report.verdict_text.split('. ');
  byId('verdict').className = report.verdict;
  byId('verdict').append(element('h2', '', headline), paragraph('', rest.join('. ')),
                         paragraph('faint', report.left_out));
  for (const [label, value, detail] of report.totals) {
    byId('tiles').append(element('div', 'tile', element('span', 'faint', label),
                                 element('b', '', value), element('span', 'faint', detail)));
  }
}

function describeTable({title, remark, headings, alignments, rows, omitted}) {
  const row = (tag, cells) => element(
      'tr', '', ...cells.map((cell, i) => element(tag, alignments[i] === '<' ? 'left' : '', cell)));
  const table = element('table', '', headings.length ? row('th', headings) : '');
  for (const cells of rows) table.append(row('td', cells));
  const scroll = Object.assign(element('div', 'scroll', table), {tabIndex: 0});
  return element('section', '', element('h2', '', title), paragraph('faint', remark), scroll,
                 paragraph('caption', omitted));
}

function describeGrowth(growth) {
  return element(
      'div', 'growth', element('p', '', element('b', '', growth.origin)),
      paragraph('', growth.amount), paragraph('code', growth.holder),
      ...growth.path.map((origin) => paragraph('code faint', `→ a block from ${origin}`)),
      element('details', '', element('summary', '', 'Allocated by'), describeStack(growth)));
}

// A panel with nothing to show is left out.
function hideEmptyPanels() {
  const contents = {
    leaks: report.findings.length || report.more_findings,
    'map-section': report.pages.length,
    growing: report.growing.length || report.more_growing,
    history: report.histories.length,
    process: report.histories.length > 1,
    memory: memory.parts.length || memory.histories.length,
    'memory-bar': memory.parts.length,
    'memory-history': memory.histories.length,
    'memory-process': memory.histories.length > 1,
    explanation: memory.top.length,
    holders: memory.holders.length,
    'site-histories': memory.histories.length,
    'cycle-pauses': sum(report.pause_histogram),
  };
  for (const [id, content] of Object.entries(contents)) byId(id).hidden = !content;
}

function main() {
  showOpening();
  hideEmptyPanels();
  byId('warnings').append(...report.warnings.map(describeTable));
  byId('changes').append(...report.changes.map(describeTable));
  showMemory();
  showHolders();
  byId('tables').append(...report.tables.map(describeTable));
  byId('growing').append(...report.growing.map(describeGrowth),
                         paragraph('caption', report.more_growing));
  const choice = byId('process');
  for (const {name} of report.histories) choice.add(new Option(name));
  byId('history-caption').textContent = report.more_histories &&
      `Charts are for ${report.histories.length} processes, ${report.more_histories} have none.`;

  const views = (report.pages.length ? [FlameGraph, PageMap] : [FlameGraph])
      .map((View) => new View((finding) => list.reveal(finding)));
  const drawViews = (selection) => views.forEach((view) => view.draw(selection));
  const list = new FindingList(drawViews);
  const draw = () => {
    drawViews(list.selection);
    if (memory.histories.length) drawMemoryHistory();
    if (report.histories.length) drawHistory(report.histories[choice.selectedIndex]);
    if (sum(report.pause_histogram)) drawPauseHistogram(byId('histogram'), report.pause_histogram);
  };
  draw();
  byId('memory-process').onchange = drawMemoryHistory;
  choice.onchange = window.onresize = matchMedia('(prefers-color-scheme: dark)').onchange = draw;
}

main();
