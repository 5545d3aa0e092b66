// A plot with a zero-based vertical axis, drawn into `parent`.
class Chart {
  static HEIGHT = 190;
  static MARGIN = {left: 68, right: 14, top: 10, bottom: 24};

  // The axis ends at a power of `radix` times 1, 2, 4 or 8, so that its quarters are round.
  constructor(parent, {maxX, maxY, radix, formatY}) {
    const {left, right, top, bottom} = Chart.MARGIN;
    const power = radix ** Math.floor(Math.log(Math.max(maxY, 4)) / Math.log(radix));
    const topY = power * [1, 2, 4, 8, 10].find((step) => power * step >= Math.max(maxY, 4));
    this.width = parent.clientWidth - left - right;
    this.x = (value) => left + this.width * value / (maxX || 1);
    this.y = (value) => top + (Chart.HEIGHT - top - bottom) * (1 - value / topY);
    this.svg = Chart.shape('svg', {height: Chart.HEIGHT});
    parent.replaceChildren(this.svg);
    for (const value of [0, 1, 2, 3, 4].map((quarter) => topY * quarter / 4)) {
      const y = this.y(value);
      this.add('line', {x1: left, x2: left + this.width, y1: y, y2: y});
      this.add('text', {x: left - 8, y: y + 4, 'text-anchor': 'end'}, formatY(value));
    }
  }

  static shape(tag, attributes, ...children) {
    const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  add(...shape) { this.svg.append(Chart.shape(...shape)); }

  label(x, text, anchor = 'middle') {
    this.add('text', {x: this.x(x), y: Chart.HEIGHT - 6, 'text-anchor': anchor}, text);
  }

  line(points, colourName) {
    const paint = `var(--${colourName})`;
    const placed = points.map(([x, y]) => [this.x(x), this.y(y)]);
    this.add('polyline', {points: placed.join(' '), fill: 'none', stroke: paint, 'stroke-width': 2});
    for (const [cx, cy] of placed.length > 40 ? [] : placed) {
      this.add('circle', {cx, cy, r: 3, fill: paint});
    }
  }

  bars(points, maxWidth) {
    const width = Math.max(1, Math.min(maxWidth, 0.7 * this.width / points.length));
    for (const [x, y] of points) {
      this.add('rect', {x: this.x(x) - width / 2, y: this.y(y), width,
                        height: this.y(0) - this.y(y), fill: 'var(--live)'});
    }
  }
}

function drawScanChart(id, scans, axis) {
  const maxX = scans.at(-1).at_ms;
  const chart = new Chart(byId(id), {maxX, ...axis});
  ['start', 'middle', 'end'].forEach((anchor, half) => chart.label(
      maxX * half / 2, half ? readableDuration(maxX * half * 500) : '0', anchor));
  addTooltip(chart.svg, (x) => {
    const distance = (scan) => Math.abs(chart.x(scan.at_ms) - x);
    const scan = scans.reduce((a, b) => distance(b) < distance(a) ? b : a);
    return `Scan at ${readableDuration(scan.at_ms * 1000)}: ` +
        `paused ${readableDuration(scan.pause_us)}, took ${readableDuration(scan.duration_us)}\n` +
        ['heap', 'leaked', 'reclaimed']
            .map((kind) => `${kind} ${readableBytes(scan[`${kind}_bytes`])}`).join(', ');
  });
  return chart;
}

const MEMORY_COLOURS = {heap: 'live', leaked: 'leaked', reclaimed: 'reclaimed'};

function drawScans({scans}) {
  if (!scans.length) {
    for (const id of ['memory', 'pauses']) {
      byId(id).replaceChildren(element('p', 'faint', 'The process made no leak scans.'));
    }
    return;
  }
  const series = (key) => scans.map((scan) => [scan.at_ms, scan[key]]);
  const peak = (key) => largest(scans.map((scan) => scan[key]));
  const maxY = largest(Object.keys(MEMORY_COLOURS).map((kind) => peak(`${kind}_bytes`)));
  const memory = drawScanChart('memory', scans, {maxY, radix: 2, formatY: readableBytes});
  for (const [kind, name] of Object.entries(MEMORY_COLOURS)) {
    memory.line(series(`${kind}_bytes`), name);
  }
  drawScanChart('pauses', scans, {maxY: peak('pause_us'), radix: 10, formatY: readableDuration})
      .bars(series('pause_us'), 12);
}

function drawPauseHistogram(parent, histogram) {
  const first = Math.max(0, histogram.findIndex((pauses) => pauses > 0));
  const counts = histogram.slice(first, histogram.findLastIndex((pauses) => pauses > 0) + 1);
  const chart =
      new Chart(parent, {maxX: counts.length, maxY: largest(counts), radix: 2, formatY: String});
  chart.bars(counts.map((pauses, i) => [i + 0.5, pauses]), 48);
  const every = Math.ceil(counts.length * 72 / chart.width);
  counts.forEach((_, i) => {
    if (i % every === 0) chart.label(i + 0.5, `< ${readableDuration(2 ** (first + i))}`);
  });
}
