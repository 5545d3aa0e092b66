// The heap's pages as a grid of cells. A page takes as many cells as its size asks for.
class PageMap {
  static MAX_CELLS = 65536;
  static HEIGHT = 260;

  constructor(onChoose) {
    this.canvas = byId('map');
    this.cellBytes = 2 ** 21;
    const total = sum(report.pages.map((page) => page.size));
    while (total / this.cellBytes > PageMap.MAX_CELLS) this.cellBytes *= 2;
    this.cells = report.pages.flatMap((page) => Array.from(
        {length: Math.max(1, Math.round(page.size / this.cellBytes))},
        (_, part) => ({page, start: part * this.cellBytes})));
    this.summary = `${count(report.pages.length, 'page')}, ${readableBytes(total)}; ` +
        `a cell is ${readableBytes(this.cellBytes)}.`;

    legend('map-legend', {live: 'live', leaked: 'leaked', reclaimed: 'reclaimed', free: 'free'});
    addTooltip(this.canvas, (x, y) => PageMap.describe(this.pageAt(x, y)));
    this.canvas.onclick = (event) => onChoose(this.pageAt(event.offsetX, event.offsetY)?.sites[0]);
  }

  pageAt(x, y) {
    const column = Math.floor(x / this.step);
    if (column >= this.columns) return undefined;
    return this.cells[Math.floor(y / this.step) * this.columns + column]?.page;
  }

  static describe(page) {
    if (!page) return '';
    return [
      `${page.type} page ${page.address} of ${page.region ?? 'the malloc heap'}, pid ${page.pid}` +
          (page.released ? ' (released)' : ''),
      ['live', 'leaked', 'reclaimed']
          .map((kind) => `${readableBytes(page[`${kind}_bytes`])} ${kind}`).join(', '),
      ...page.sites.map((site) => origin(report.sites[site].own_frame)),
    ].join('\n');
  }

  draw(chosen) {
    const width = this.canvas.clientWidth;
    const fit = Math.floor(Math.sqrt(width * PageMap.HEIGHT / this.cells.length));
    this.step = Math.max(2, Math.min(32, fit));
    this.columns = Math.floor(width / this.step);
    const context =
        prepareCanvas(this.canvas, Math.ceil(this.cells.length / this.columns) * this.step);
    const colours = Object.fromEntries(
        ['live', 'leaked', 'reclaimed', 'free', 'ink'].map((name) => [name, colour(name)]));
    const size = this.step - (this.step > 12 ? 3 : this.step > 4 ? 1 : 0);
    const lit = new Set(report.pages.filter((page) => page.sites.includes(chosen)));
    const outlines = new Path2D();
    this.cells.forEach((cell, i) => {
      const x = i % this.columns * this.step;
      const y = Math.floor(i / this.columns) * this.step;
      context.globalAlpha = chosen === undefined || lit.has(cell.page) ? 1 : 0.22;
      if (lit.has(cell.page)) outlines.rect(x - 0.5, y - 0.5, size + 1, size + 1);
      let top = y + size;
      for (const [kind, height] of this.bands(cell, size)) {
        context.fillStyle = colours[kind];
        context.fillRect(x, top -= height, size, height);
      }
    });
    context.globalAlpha = 1;
    context.strokeStyle = colours.ink;
    context.stroke(outlines);
    byId('map-caption').textContent = `${this.summary} ` + (chosen === undefined ?
        'Choose a site to light up its pages.' :
        `Lit: ${count(lit.size, 'page')} of ${frameAt(report.sites[chosen].own_frame).name}.`);
  }

  // The colours of a cell from the bottom up, with their heights. A small leak still gets a pixel.
  bands({page, start}, size) {
    // What was reclaimed may have been used again, many times over.
    const unused = Math.max(0, page.size - page.live_bytes - page.leaked_bytes);
    const parts = [['leaked', page.leaked_bytes], ['live', page.live_bytes],
                   ['reclaimed', Math.min(page.reclaimed_bytes, unused)]];
    const bands = [];
    let offset = -start;
    let room = size;
    for (const [kind, bytes] of parts) {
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
