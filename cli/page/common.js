// Names from the report reach the page only as text nodes and canvas text, never as markup.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId('data').textContent);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function readableBytes(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 6);
  return `${(bytes / 1024 ** power).toFixed(1)} ${'KMGTPE'[power - 1]}iB`;
}

function readableDuration(microseconds) {
  const units = [['h', 36e8], ['min', 6e7], ['s', 1e6], ['ms', 1e3]];
  const [name, size] = units.find(([, size]) => microseconds >= size) ?? ['µs', 1];
  return `${Number((microseconds / size).toPrecision(3))} ${name}`;
}

const count = (n, noun) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;
const amount = (tally) => `${readableBytes(tally.bytes)} in ${count(tally.blocks, 'block')}`;
const baseName = (path) => path.slice(path.lastIndexOf('/') + 1);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

for (const frame of report.frame_table) {
  const address = (frame.module && `${baseName(frame.module)}+`) + frame.address;
  frame.name = frame.function || address;
  frame.place = frame.file ? `${frame.file}:${frame.line}` : address;
}
const frameAt = (position) => report.frame_table[position] ?? {name: '(no stack)', place: ''};

function origin(position) {
  const {name, place} = frameAt(position);
  return name === place ? name : `${name}  ${place}`;
}

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

function legend(id, coloursByLabel) {
  byId(id).append(...Object.entries(coloursByLabel).map(([label, name]) => {
    const swatch = element('i');
    swatch.style.background = `var(--${name})`;
    return element('span', '', swatch, label);
  }));
}

// Clears the canvas and sizes it for the screen. Drawing is then in CSS pixels.
function prepareCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

// `describe` turns a position in the node into text, or into nothing.
function addTooltip(node, describe) {
  const tooltip = byId('tooltip');
  node.onmouseleave = () => { tooltip.hidden = true; };
  node.onmousemove = (event) => {
    const box = node.getBoundingClientRect();
    const text = describe(event.clientX - box.left, event.clientY - box.top);
    tooltip.hidden = !text;
    tooltip.textContent = text;
    const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
    const top = Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4);
    Object.assign(tooltip.style, {left: `${left}px`, top: `${top}px`});
  };
}
