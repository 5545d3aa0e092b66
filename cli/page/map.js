// The heap's pages as a grid of cells. A page takes as many cells as its size asks for.
class PageMap {
  static MAX_CELLS = 65536;
  static HEIGHT = 260;
  static NAMED_FINDINGS = 5;
  static KINDS =
      {live: 'live', leaked: 'leaked', 'not counted': 'uncounted', reclaimed: 'reclaimed'};

  constructor(onChoose) {
    this.canvas = byId('map');
    for (const page of report.pages) {
      [page.size, page.live, page.leaked, page.reclaimed, page.uncounted] = page.bytes;
    }
    this.cellBytes = 2 ** 21;
    const total = sum(report.pages.map((page) => page.size));
    while (total / this.cellBytes > PageMap.MAX_CELLS) this.cellBytes *= 2;
    this.cells = report.pages.flatMap((page) => Array.from(
        {length: Math.max(1, Math.round(page.size / this.cellBytes))},
        (_, part) => ({page, start: part * this.cellBytes})));
    this.summary = `${count(report.pages.length, 'page')}, ${readableBytes(total)}; ` +
        `a cell is ${readableBytes(this.cellBytes)}.` +
        (report.more_pages && ` Those that lost least are not drawn (${report.more_pages}).`);
    this.cursor = 0;

    const present = Object.entries(PageMap.KINDS).filter(
        ([, kind]) => report.pages.some((page) => page[kind]));
    legend('map-legend', {...Object.fromEntries(present), free: 'free'});
    addTooltip(this.canvas, (x, y) => PageMap.describe(this.cells[this.cellAt(x, y)]?.page));
    const choose = () => onChoose(parts[this.cells[this.cursor].page.parts.find(
        (id) => this.selection.matching.has(parts[id]))]?.finding);
    this.canvas.onclick = (event) => {
      const cell = this.cellAt(event.offsetX, event.offsetY);
      if (!this.cells[cell]) return;
      this.cursor = cell;
      choose();
    };
    addCursor(this.canvas, byId('map-cursor'), {
      move: (across, down) => {
        this.cursor = clamp(this.cursor + across + down * this.columns, 0, this.cells.length - 1);
      },
      describe: () => PageMap.describe(this.cells[this.cursor].page),
      draw: () => this.draw(this.selection),
      activate: choose,
    });
  }

  cellAt(x, y) {
    const column = Math.floor(x / this.step);
    return column < this.columns ? Math.floor(y / this.step) * this.columns + column : -1;
  }

  static describe(page) {
    if (!page) return '';
    const findings = [...new Set(page.parts.map((id) => parts[id].finding))];
    const more = findings.splice(PageMap.NAMED_FINDINGS).length;
    return [
      `${page.type} page ${page.address} of ${page.region ?? 'the malloc heap'}, pid ${page.pid}` +
          (page.released ? ' (released)' : ''),
      Object.entries(PageMap.KINDS).filter(([, kind]) => kind === 'live' || page[kind])
          .map(([label, kind]) => `${readableBytes(page[kind])} ${label}`).join(', '),
      ...findings.map((finding) => `${finding.name}  ${finding.place}`),
      ...(more ? [`and ${count(more, 'more finding')}`] : []),
    ].join('\n');
  }

  draw(selection) {
    this.selection = selection;
    const width = this.canvas.clientWidth;
    this.step = clamp(Math.floor(Math.sqrt(width * PageMap.HEIGHT / this.cells.length)), 2, 32);
    this.columns = Math.floor(width / this.step);
    const context =
        prepareCanvas(this.canvas, Math.ceil(this.cells.length / this.columns) * this.step);
    const colours = Object.fromEntries(
        [...Object.values(PageMap.KINDS), 'free', 'ink'].map((name) => [name, colour(name)]));
    const size = this.step - (this.step > 12 ? 3 : this.step > 4 ? 1 : 0);
    const lit = selection.lit && new Set(
        report.pages.filter((page) => page.parts.some((id) => selection.lit.has(parts[id]))));
    const corner = (i) => [i % this.columns * this.step, Math.floor(i / this.columns) * this.step];
    this.cells.forEach((cell, i) => {
      const [x, y] = corner(i);
      context.globalAlpha = !lit || lit.has(cell.page) ? 1 : 0.22;
      let top = y + size;
      for (const [kind, height] of this.bands(cell, size)) {
        context.fillStyle = colours[kind];
        context.fillRect(x, top -= height, size, height);
      }
    });
    context.globalAlpha = 1;
    if (document.activeElement === this.canvas) {
      const [x, y] = corner(this.cursor);
      Object.assign(context, {strokeStyle: colours.ink, lineWidth: 2});
      context.strokeRect(x + 1, y + 1, size - 2, size - 2);
    }
    const hint = report.findings.length ? ' Choose a finding to light up its pages.' : '';
    byId('map-caption').textContent =
        this.summary + (lit ? ` Lit: ${count(lit.size, 'page')} of ${selection.name}.` : hint);
  }

  // The colours of a cell from the bottom up, with their heights. A small leak still gets a pixel.
  bands({page, start}, size) {
    // What was reclaimed may have been used again, many times over.
    const unused = Math.max(0, page.size - page.live - page.leaked - page.uncounted);
    const layers = [['leaked', page.leaked], ['uncounted', page.uncounted], ['live', page.live],
                    ['reclaimed', Math.min(page.reclaimed, unused)]];
    const bands = [];
    let offset = -start;
    let room = size;
    for (const [kind, bytes] of layers) {
      const inCell = Math.min(offset + bytes, this.cellBytes) - Math.max(offset, 0);
      offset += bytes;
      const height = Math.min(room, Math.ceil(size * inCell / Math.min(page.size, this.cellBytes)));
      if (height > 0) {
        bands.push([kind, height]);
        room -= height;
      }
    }
    return room > 0 ? [...bands, ['free', room]] : bands;
  }
}
