// The split of resident memory, and the findings that explain it.
const PART_COLOURS = {
  live: 'live', leaked: 'leaked', rounding: 'rounding', gaps: 'reclaimed', free: 'unreturned',
  metadata: 'metadata', regions: 'regions', mappings: 'mappings', stacks: 'stacks',
  globals: 'globals', files: 'uncounted', lost: 'reclaimed'};
const paintOf = (part) =>
    `var(--${Object.hasOwn(PART_COLOURS, part) ? PART_COLOURS[part] : 'faint'})`;

function partLabel(part) {
  const swatch = element('i', 'swatch');
  swatch.style.background = paintOf(part);
  return element('span', 'part', swatch, part);
}

function showSplit() {
  byId('memory-title').textContent = memory.title;
  for (const {cells: [name, ...cells], bytes} of memory.parts) {
    const band = element('span');
    Object.assign(band.style, {flexGrow: bytes, background: paintOf(name)});
    byId('memory-bar').append(band);
    const meaning = cells.pop();
    byId('parts').append(element(
        'tr', '', element('td', 'left', partLabel(name)),
        ...cells.map((cell) => element('td', '', cell)), element('td', 'left faint', meaning)));
  }
}

// The stack is built when it is first opened.
function describeMemoryFinding(finding) {
  const row = element('details', 'usage', element(
      'summary', '', element('b', 'size', finding.size), partLabel(finding.kind),
      element('span', 'about', element('b', '', finding.origin),
              element('span', '', finding.detail), element('span', 'faint', finding.callers))));
  row.addEventListener('toggle', () => row.append(describeStack(finding)), {once: true});
  return row;
}

function showMemory() {
  showSplit();
  for (const {name} of memory.histories) byId('memory-process').add(new Option(name));
  byId('explanation').append(...memory.top.map(describeMemoryFinding));
  byId('memory-sections').append(...memory.sections.map(({title, findings, omitted}) => element(
      'section', '', element('h2', '', title),
      element('div', 'scroll', ...findings.map(describeMemoryFinding)),
      paragraph('caption', omitted))));
}
