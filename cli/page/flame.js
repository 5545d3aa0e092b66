// Lost bytes by stack, callers above callees.
class FlameGraph {
  static ROW = 20;

  constructor(onChoose) {
    this.canvas = byId('flame');
    this.root = this.focus = FlameGraph.buildTree();
    addTooltip(this.canvas, (x, y) => this.describe(this.nodeAt(x, y)));
    this.canvas.onclick = (event) => {
      const node = this.nodeAt(event.offsetX, event.offsetY);
      if (!node) return;
      this.focus = node;
      onChoose(node === this.root ? undefined : node.worstSite);
    };
  }

  // Sites come worst first, so the first to reach a node is its worst.
  static buildTree() {
    const root = {name: 'all', bytes: 0, children: new Map()};
    root.leaves = report.sites.map((site, position) => {
      let node = root;
      node.bytes += site.bytes;
      for (const frame of site.frames.length ? [...site.frames].reverse() : [null]) {
        const {name} = frameAt(frame);
        if (!node.children.has(name)) {
          node.children.set(
              name, {name, bytes: 0, children: new Map(), parent: node, worstSite: position});
        }
        node = node.children.get(name);
        node.bytes += site.bytes;
      }
      return node;
    });
    return root;
  }

  static ancestry(node) {
    const nodes = [];
    for (; node; node = node.parent) nodes.unshift(node);
    return nodes;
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

  describe(node) {
    if (!node) return '';
    const percent = (100 * node.bytes / this.root.bytes).toFixed(1);
    return `${node.name}\n${readableBytes(node.bytes)}, ${percent}%`;
  }

  draw(chosen) {
    const {ROW} = FlameGraph;
    this.boxes = this.layOut(this.canvas.clientWidth);
    const context = prepareCanvas(this.canvas, (this.boxes.at(-1).row + 1) * ROW);
    const lit = new Set(FlameGraph.ancestry(this.root.leaves[chosen]));
    context.font = '12px system-ui, sans-serif';
    for (const {node, row, x, width} of this.boxes) {
      const hash = [...node.name].reduce((total, c) => (total * 31 + c.codePointAt(0)) % 997, 0);
      context.globalAlpha = chosen === undefined || lit.has(node) ? 1 : 0.4;
      context.fillStyle = `hsl(${10 + hash % 34} 88% ${68 + hash % 9}%)`;
      context.fillRect(x, row * ROW, Math.max(width - 1, 1), ROW - 1);
      const letters = Math.floor((width - 8) / 7);
      if (letters < 3) continue;
      const label = node.name.length > letters ? `${node.name.slice(0, letters - 1)}…` : node.name;
      context.fillStyle = '#24140c';
      context.fillText(label, x + 4, row * ROW + 14, width - 8);
    }
  }
}
