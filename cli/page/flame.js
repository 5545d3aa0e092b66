// Bytes by stack, callers above callees. Of lost bytes, it holds the parts that match the filter.
class FlameGraph {
  static ROW = 20;
  static MAX_ROWS = 300;  // A canvas cannot be taller than some thousands of pixels.
  static WIDTHS = {lost: 'bytes lost', live: 'resident bytes of live blocks',
                   peak: 'resident bytes at the peak', growing: 'bytes that grow or grew'};

  constructor(onChoose) {
    this.canvas = byId('flame');
    addTooltip(this.canvas, (x, y) => this.describe(this.nodeAt(x, y)));
    const zoom = () => {
      this.focus = this.cursor;
      if (this.kind === 'lost') onChoose(this.cursor.finding);
      else this.draw(this.selection);
    };
    this.canvas.onclick = (event) => {
      const node = this.nodeAt(event.offsetX, event.offsetY);
      if (!node) return;
      this.cursor = node;
      zoom();
    };
    addCursor(this.canvas, byId('flame-cursor'), {
      move: (across, down) => this.moveCursor(across, down),
      describe: () => this.describe(this.cursor),
      draw: () => this.draw(this.selection),
      activate: zoom,
    });
    this.offerKinds();
  }

  // Only kinds that have some bytes are offered.
  offerKinds() {
    const kinds = Object.keys(memory.flames).filter(
        (kind) => memory.flames[kind].rest || memory.flames[kind].stacks.some(({bytes}) => bytes));
    if (report.findings.length || report.more_findings || !kinds.length) kinds.unshift('lost');
    this.kind = kinds.includes(memory.opening_flame) ? memory.opening_flame : kinds[0];
    this.buttons = kinds.map((kind) => Object.assign(element('button', '', kind), {onclick: () => {
      this.kind = kind;
      this.draw(this.selection);
    }}));
    byId('flame-kinds').append(...this.buttons);
    byId('flame-kinds').hidden = kinds.length === 1;
  }

  showKind() {
    const width = FlameGraph.WIDTHS[this.kind];
    for (const button of this.buttons) button.ariaPressed = button.textContent === this.kind;
    this.canvas.ariaLabel = `Flame graph of ${width}`;
    byId('flame-hint').textContent =
        `Width is ${width}. Zoom with a click, or the arrows and Enter.`;
    byId('flame-cursor').textContent = '';
  }

  static pathOf(part) {
    const names = part.frames.map((position) => frameTable[position].name).reverse();
    if (part.stacks) return ['(other stacks)', ...names];
    return part.cut ? ['(stack cut)', ...names] : names.length ? names : ['(no stack)'];
  }

  // Findings come worst first, so the first to reach a node is its worst.
  buildTree({matching, text}) {
    const flame = memory.flames[this.kind];
    const root = {name: text && !flame ? 'all that match' : 'all', bytes: 0, children: new Map()};
    const add = (path, bytes, finding) => {
      let node = root;
      node.bytes += bytes;
      for (const name of path.slice(0, FlameGraph.MAX_ROWS)) {
        if (!node.children.has(name)) {
          node.children.set(name, {name, bytes: 0, children: new Map(), parent: node, finding});
        }
        node = node.children.get(name);
        node.bytes += bytes;
      }
      return node;
    };
    this.leaves = new Map([...flame?.stacks ?? matching].map(
        (part) => [part, add(FlameGraph.pathOf(part), part.bytes, part.finding)]));
    if (flame) add(['(other stacks)'], flame.rest);
    else if (!text && report.more_findings) add(['(other findings)'], report.more_findings_bytes);
    this.root = this.focus = this.cursor = root;
  }

  static ancestry(node) {
    const nodes = [];
    for (; node; node = node.parent) nodes.push(node);
    return nodes.reverse();
  }

  // Boxes too narrow to see are left out, with all below them.
  layOut(width) {
    const boxes = FlameGraph.ancestry(this.focus).map((node, row) => ({node, row, x: 0, width}));
    for (let i = boxes.length - 1; i < boxes.length; ++i) {
      let {x} = boxes[i];
      for (const node of boxes[i].node.children.values()) {
        const share = width * node.bytes / this.focus.bytes;
        if (share >= 1) boxes.push({node, row: boxes[i].row + 1, x, width: share});
        x += share;
      }
    }
    return boxes;
  }

  nodeAt(x, y) {
    const row = Math.floor(y / FlameGraph.ROW);
    return this.boxes.find((box) => box.row === row && x >= box.x && x < box.x + box.width)?.node;
  }

  moveCursor(across, down) {
    const {row} = this.boxes.find((box) => box.node === this.cursor) ?? {row: 0};
    const nodes = this.boxes.filter((box) => box.row === row + down).map((box) => box.node);
    const next = down > 0 ? nodes.find((node) => node.parent === this.cursor) :
        down < 0 ? this.cursor.parent :
                   nodes[clamp(nodes.indexOf(this.cursor) + across, 0, nodes.length - 1)];
    this.cursor = next ?? this.cursor;
  }

  describe(node) {
    if (!node) return '';
    const percent = (100 * node.bytes / (this.root.bytes || 1)).toFixed(1);
    return `${node.name}\n${readableBytes(node.bytes)}, ${percent}%`;
  }

  draw(selection) {
    const {ROW} = FlameGraph;
    const isLost = this.kind === 'lost';
    if (this.kind !== this.builtKind || isLost && selection.matching !== this.selection.matching) {
      this.builtKind = this.kind;
      this.buildTree(selection);
      this.showKind();
    }
    this.selection = selection;
    byId('flame-section').hidden = !this.root.bytes && this.buttons.length === 1;
    this.canvas.hidden = !this.root.bytes;
    if (!this.root.bytes) {
      byId('flame-cursor').textContent = 'No lost bytes match the filter.';
      return;
    }
    const lit = isLost && selection.lit &&
        new Set([...selection.lit].flatMap((part) => FlameGraph.ancestry(this.leaves.get(part))));
    if (lit && !lit.has(this.focus) && this.focus.finding) this.focus = this.cursor = this.root;
    this.boxes = this.layOut(this.canvas.clientWidth);
    const context = prepareCanvas(this.canvas, (this.boxes.at(-1).row + 1) * ROW);
    Object.assign(
        context, {font: '12px system-ui, sans-serif', strokeStyle: colour('ink'), lineWidth: 2});
    for (const {node, row, x, width} of this.boxes) {
      const hash = [...node.name].reduce((total, c) => (total * 31 + c.codePointAt(0)) % 997, 0);
      context.globalAlpha = !lit || lit.has(node) ? 1 : 0.4;
      context.fillStyle = `hsl(${10 + hash % 34} 88% ${68 + hash % 9}%)`;
      context.fillRect(x, row * ROW, Math.max(width - 1, 1), ROW - 1);
      if (node === this.cursor && document.activeElement === this.canvas) {
        context.strokeRect(x + 1, row * ROW + 1, width - 3, ROW - 3);
      }
      const letters = Math.floor((width - 8) / 7);
      if (letters < 3) continue;
      const label = node.name.length > letters ? `${node.name.slice(0, letters - 1)}…` : node.name;
      context.fillStyle = '#24140c';
      context.fillText(label, x + 4, row * ROW + 14, width - 8);
    }
  }
}
