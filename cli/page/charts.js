// A plot in `parent`. Its axes span the given ranges and need not start at zero, since a report has
// only the latest scans: on day 30, a few hours in which the heap may have changed by a thousandth.
class Chart {
  constructor(parent, [minX, maxX], [minY, maxY], formatY, height = 150) {
    this.height = height;
    const ticks = minY === maxY ? [minY] : [minY, (minY + maxY) / 2, maxY];
    const labels = Chart.distinctLabels(ticks, formatY);
    const left = Math.max(64, 12 + 6.6 * largest(labels.map((label) => label.length)));
    const [right, top, bottom] = [8, 10, 26];
    const share = (value, least, most) => most > least ? (value - least) / (most - least) : 0.5;
    this.width = parent.clientWidth - left - right;
    this.x = (value) => left + this.width * share(value, minX, maxX);
    this.y = (value) => top + (this.height - top - bottom) * (1 - share(value, minY, maxY));
    this.svg = Chart.shape('svg', {height: this.height});
    parent.append(this.svg);
    ticks.forEach((value, i) => {
      const y = this.y(value);
      this.add('line', {x1: left, x2: left + this.width, y1: y, y2: y});
      this.add('text', {x: left - 8, y: y + 4, 'text-anchor': 'end'}, labels[i]);
    });
  }

  static distinctLabels(values, format) {
    for (let decimals = 1; ; ++decimals) {
      const labels = values.map((value) => format(value, decimals));
      if (new Set(labels).size === labels.length || decimals === 9) return labels;
    }
  }

  static shape(tag, attributes, ...children) {
    const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  add(...shape) { return this.svg.appendChild(Chart.shape(...shape)); }

  label(x, text, anchor = 'middle') {
    this.add('text', {x: this.x(x), y: this.height - 6, 'text-anchor': anchor}, text);
  }

  line(points, colourName) {
    const paint = `var(--${colourName})`;
    const placed = points.map(([x, y]) => [this.x(x), this.y(y)]);
    this.add('polyline',
             {points: placed.join(' '), fill: 'none', stroke: paint, 'stroke-width': 2});
    for (const [cx, cy] of placed.length > 40 ? [] : placed) {
      this.add('circle', {cx, cy, r: 3, fill: paint});
    }
  }

  area(points, fill) {
    this.add('polygon', {points: points.map(([x, y]) => [this.x(x), this.y(y)]).join(' '), fill});
  }

  // Labels the axis of time, and lets the mouse and the keyboard read each of `times`. `describe`
  // takes a position among them, and that time as text.
  followTime(times, caption, describe) {
    const [start, end] = [Math.min(...times), Math.max(...times)];
    const marks = this.width > 420 ? {start, middle: (start + end) / 2, end} : {start, end};
    for (const [anchor, time] of Object.entries(marks)) {
      this.label(time, readableTime(time, (end - start) / 8), anchor);
    }
    const text = (i) => describe(i, readableTime(times[i], (end - start) / times.length));
    addTooltip(this.svg, (x) => {
      const distances = times.map((time) => Math.abs(this.x(time) - x));
      return text(distances.indexOf(Math.min(...distances)));
    });
    let cursor = times.length - 1;
    const mark = this.add('line', {class: 'cursor', y1: 0, y2: 0});
    addCursor(this.svg, caption, {
      move: (across, down) => { cursor = clamp(cursor + across + 10 * down, 0, times.length - 1); },
      describe: () => text(cursor),
      draw: () => {
        mark.x1.baseVal.value = mark.x2.baseVal.value = this.x(times[cursor]);
        mark.y2.baseVal.value = document.activeElement === this.svg ? this.height - 20 : 0;
      },
    });
  }

  bars(points) {
    const width = clamp(0.7 * this.width / points.length, 1, 48);
    for (const [x, y] of points) {
      this.add('rect', {x: this.x(x) - width / 2, y: this.y(y), width,
                        height: this.y(0) - this.y(y), fill: 'var(--live)'});
    }
  }
}

// A scan is a list: its time, and then these columns.
const SCAN_SERIES = [
  {title: 'Heap', column: 2, colourName: 'live', format: readableBytes},
  {title: 'Unreachable', column: 3, colourName: 'leaked', format: readableBytes},
  {title: 'Reclaimed', column: 4, colourName: 'reclaimed', format: readableBytes},
  {title: 'Pause', column: 1, colourName: 'faint', format: readableDuration},
];

function drawScanChart(parent, scans, {title, column, colourName, format}) {
  const range = (values) => [Math.min(...values), Math.max(...values)];
  const [start, end] = range(scans.map(([time]) => time));
  const chart = new Chart(parent, [start, end], range(scans.map((scan) => scan[column])), format);
  chart.svg.setAttribute('aria-label', `${title} over time`);
  chart.line(scans.map((scan) => [scan[0], scan[column]]), colourName);
  chart.followTime(scans.map(([time]) => time), byId('history-cursor'), (i, time) =>
    `Scan at ${time}: ` + SCAN_SERIES.map(
        (each) => `${each.title.toLowerCase()} ${each.format(scans[i][each.column], 2)}`)
        .join(', '));
}

// A series that is always zero gets no chart.
function drawHistory({scans}) {
  const shown = SCAN_SERIES.filter(({column}) => scans.some((scan) => scan[column]));
  const parents = shown.map(({title}) => element('div', '', element('h3', '', title)));
  byId('charts').replaceChildren(...parents);
  byId('history-cursor').textContent = '';
  shown.forEach((series, i) => drawScanChart(parents[i], scans, series));
}

function drawPauseHistogram(parent, histogram) {
  const first = histogram.findIndex((pauses) => pauses > 0);
  const counts = histogram.slice(first, histogram.findLastIndex((pauses) => pauses > 0) + 1);
  parent.replaceChildren();
  const top = 2 * Math.ceil(largest(counts) / 2);
  const chart = new Chart(parent, [0, counts.length], [0, top], String);
  chart.bars(counts.map((pauses, i) => [i + 0.5, pauses]));
  const every = Math.ceil(counts.length * 72 / chart.width);
  counts.forEach((_, i) => {
    if (i % every === 0) chart.label(i + 0.5, `< ${readableDuration(2 ** (first + i))}`);
  });
}
