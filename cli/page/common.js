// Names from the report reach the page only as text nodes and canvas text, never as markup.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId('data').textContent);
const memory =
    report.memory ?? {parts: [], top: [], sections: [], holders: [], histories: [], flames: {}};

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function readableBytes(bytes, decimals = 1) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 6);
  return `${(bytes / 1024 ** power).toFixed(decimals)} ${'KMGTPE'[power - 1]}iB`;
}

function readableDuration(microseconds, decimals = 1) {
  const [name, size] =
      [['s', 1e6], ['ms', 1e3]].find(([, size]) => microseconds >= size) ?? ['us', 1];
  return `${Number((microseconds / size).toFixed(decimals))} ${name}`;
}

// As in "29 d 23 h 10 min", down to the unit that tells times `step` milliseconds apart.
function readableTime(milliseconds, step) {
  if (milliseconds < 120e3) return readableDuration(milliseconds * 1000, step < 100 ? 3 : 1);
  const words = [];
  for (const [name, size] of [['d', 864e5], ['h', 36e5], ['min', 6e4], ['s', 1e3]]) {
    if (milliseconds >= size) words.push(`${Math.floor(milliseconds / size)} ${name}`);
    milliseconds %= size;
    if (words.length && size * 4 <= step) break;
  }
  return words.join(' ');
}

const count = (n, noun) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const clamp = (number, least, most) => Math.max(least, Math.min(most, number));
const paragraph = (className, text) => text ? element('p', className, text) : '';

const frameTable = report.frames.map(([name, place, fullName, inlined]) => ({
  name, fullName, call: (name === place ? name : `${name}  ${place}`) + inlined,
  searched: `${name} ${place} ${fullName}`.toLowerCase()}));

// A part is one site's blocks in one finding. The filter, map and flame graph work on parts.
const parts = [];
for (const finding of report.findings) {
  finding.parts = [...finding.callers, ...finding.holds].flatMap((branch) => branch.parts);
  if (finding.rest) {
    // The stacks that the page has no room for are known only by the finding's own frame.
    const first = finding.parts[0];
    finding.parts.push({...finding.rest, frames: first.frames.slice(first.own, first.own + 1)});
  }
  for (const part of finding.parts) parts[part.id] = Object.assign(part, {finding});
}

function describeStack(stack) {
  const rows = stack.frames.map((position, depth) => {
    const {name, call, fullName} = frameTable[position];
    const row = element('p', `code frame ${depth === stack.own ? 'own' : ''}`, call);
    if (fullName && fullName !== name) row.append(element('span', 'signature', fullName));
    return row;
  });
  // A long way down to the allocator is folded, so that the own frame is in view.
  if (stack.own > 3) {
    const summary = element('summary', 'code', count(stack.own, 'library frame'));
    rows.unshift(element('details', '', summary, ...rows.splice(0, stack.own)));
  }
  return element('div', '', ...rows, stack.cut ? element('p', 'code frame', '… (stack cut)') : '');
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

// Lets the keyboard do what the mouse does. `move` takes a step across and down, `describe` gives
// the text for `caption`, `draw` shows where the cursor is, and `activate` acts as a click would.
function addCursor(node, caption, {move, describe, draw, activate}) {
  const steps = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1],
                 Home: [-Infinity, 0], End: [Infinity, 0]};
  const show = () => {
    draw();
    caption.textContent = describe();
  };
  node.setAttribute('tabindex', 0);
  node.addEventListener('focus', show);
  node.addEventListener('click', show);
  node.addEventListener('blur', draw);
  node.addEventListener('keydown', (event) => {
    if (steps[event.key]) move(...steps[event.key]);
    else if (activate && ['Enter', ' '].includes(event.key)) activate();
    else return;
    event.preventDefault();
    show();
  });
}
