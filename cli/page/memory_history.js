// The history of the split, and of each large site, for the chosen process.
function drawStackedParts({times, parts}) {
  const totals = times.map((_, i) => sum(parts.map(({bytes}) => bytes[i])));
  byId('memory-chart').replaceChildren();
  const chart = new Chart(byId('memory-chart'), [times[0], times.at(-1)], [0, largest(totals)],
                          readableBytes, 250);
  chart.svg.setAttribute('aria-label', 'The parts of resident memory over time');
  let floor = times.map((time) => [time, 0]);
  for (const {name, bytes} of parts) {
    const ceiling = floor.map(([time, below], i) => [time, below + bytes[i]]);
    chart.area([...ceiling, ...floor.reverse()], paintOf(name));
    floor = ceiling;
  }
  chart.followTime(times, byId('memory-cursor'), (i, time) =>
    `At ${time}: ${readableBytes(totals[i])}; ` + parts.filter(({bytes}) => bytes[i])
        .map(({name, bytes}) => `${name} ${readableBytes(bytes[i])}`).join(', '));
}

function drawSiteHistories({name, times, sites}) {
  byId('site-histories').hidden = !sites.length;
  byId('site-histories-title').textContent =
      'Large sites over time' + (memory.histories.length > 1 ? `: ${name}` : '');
  const parents = sites.map(({origin, holder}) => element(
      'div', '', element('h3', '', origin), element('p', 'faint', holder)));
  byId('site-charts').replaceChildren(...parents);
  sites.forEach(({origin, bytes}, n) => {
    const chart =
        new Chart(parents[n], [times[0], times.at(-1)], [0, largest(bytes)], readableBytes, 120);
    chart.svg.setAttribute('aria-label', `${origin} over time`);
    chart.line(times.map((time, i) => [time, bytes[i]]), 'live');
    chart.followTime(times, byId('site-cursor'),
                     (i, time) => `${origin}\nAt ${time}: ${readableBytes(bytes[i])}`);
  });
}

function drawMemoryHistory() {
  const history = memory.histories[byId('memory-process').selectedIndex];
  byId('memory-cursor').textContent = byId('site-cursor').textContent = '';
  drawStackedParts(history);
  drawSiteHistories(history);
}
