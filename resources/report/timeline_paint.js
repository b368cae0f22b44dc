// Paints the rows of the timeline that are in view. Times are in nanoseconds.
const RULER_PIXELS = 22;
const ROW_PIXELS = 18;
const LANE_GAP_PIXELS = 5;
const CHARACTER_PIXELS = 6.7;

function timeText(ns) {
  const [value, unit] = ns < 1e6 ? [ns / 1e3, "us"] : ns < 1e9 ? [ns / 1e6, "ms"] : [ns / 1e9, "s"];
  return `${value.toFixed(value < 10 ? 2 : 1)} ${unit}`;
}

// The position of the first that ends at that time or later.
function firstEndingAfter(items, ns) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].to < ns) low = middle + 1;
    else high = middle;
  }
  return low;
}

function* inView(items, view) {
  for (let index = firstEndingAfter(items, view.from); items[index]?.from <= view.to; ++index) yield items[index];
}

function fittedText(text, pixels) {
  const most = Math.floor(pixels / CHARACTER_PIXELS);
  return text.length <= most ? text : most < 5 ? "" : text.slice(0, most - 1) + "\u2026";
}

function inkOn(color) {
  const [red, green, blue] = color.match(/\w\w/g).map((digits) => parseInt(digits, 16));
  return 0.3 * red + 0.6 * green + 0.1 * blue < 110 ? "#fff" : "#000";
}

function paintRow(pen, row, y, view, ink) {
  const place = (item) => {
    const x = Math.max(view.xOf(item.from), view.left - 2);
    return [x, Math.min(view.xOf(item.to), view.width + 2) - x];
  };
  // Spans within one pixel add up, each by its share of it.
  const fill = (item, opacity, top, height) => {
    const [x, width] = place(item);
    pen.globalAlpha = opacity * Math.min(1, Math.max(width, 0.1));
    pen.fillStyle = item.color;
    pen.fillRect(x, top, Math.max(1, width > 4 ? width - 1 : width), height);
  };
  const opacity = row.lane.idle ? 1 : 0.5;
  for (const bar of inView(row.bars, view)) {
    fill(bar, (view.matches ? 0.1 : opacity) * Math.max(0.15, bar.covered / (bar.to - bar.from || 1)), y + 5, ROW_PIXELS - 11);
  }
  for (const span of inView(row.spans, view)) {
    const isPale = view.matches && !view.matches.has(span);
    fill(span, isPale ? 0.1 : view.matches ? Math.max(opacity, 0.8) : opacity, y, ROW_PIXELS - 1);
    const [x, width] = place(span);
    pen.globalAlpha = isPale ? 0.4 : 1;
    if (width > 4 * CHARACTER_PIXELS) {
      pen.fillStyle = row.lane.idle && !isPale ? inkOn(span.color) : ink;
      pen.fillText(fittedText(span.name, width - 6), Math.max(x, view.left) + 3, y + ROW_PIXELS - 5);
    }
    if (span !== view.chosen && !view.linked.includes(span)) continue;
    pen.globalAlpha = 1;
    pen.strokeStyle = ink;
    pen.lineWidth = span === view.chosen ? 2.5 : 1;
    pen.strokeRect(x - 0.5, y - 0.5, Math.max(2, width), ROW_PIXELS);
  }
  pen.globalAlpha = 1;
}

function paintRuler(pen, view, color) {
  const least = Math.max(1, ((view.to - view.from) * 100) / (view.width - view.left));
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least);
  const [scale, unit] = view.to >= 1e9 ? [1e9, "s"] : view.to >= 1e6 ? [1e6, "ms"] : [1e3, "us"];
  const digits = Math.max(0, Math.ceil(Math.log10(scale / step) - 1e-9));
  pen.fillStyle = color("--shade");
  pen.fillRect(0, 0, view.width, RULER_PIXELS);
  pen.fillStyle = color("--quiet");
  for (let ns = Math.ceil(view.from / step) * step; ns <= view.to; ns += step) {
    pen.fillRect(view.xOf(ns), 4, 1, RULER_PIXELS - 4);
    pen.fillText(`${(ns / scale).toFixed(digits)} ${unit}`, view.xOf(ns) + 4, 14);
  }
}

function paintTimeline(canvas, rows, view) {
  const style = getComputedStyle(canvas);
  const color = (name) => style.getPropertyValue(name);
  const pen = Object.assign(canvas, { width: view.width * devicePixelRatio, height: view.height * devicePixelRatio }).getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '11px "DejaVu Sans Mono", Menlo, Consolas, monospace';
  for (const row of rows) {
    const y = row.y - view.top;
    if (y < 0 || y > view.height) continue;
    paintRow(pen, row, y, view, color("--text"));
    pen.clearRect(0, y - 2, view.left, ROW_PIXELS + 4);
    if (row !== row.lane.rows[0]) continue;
    pen.fillStyle = color("--rule");
    pen.fillRect(0, y - 3, view.width, 1);
    pen.fillStyle = color("--text");
    pen.fillText(fittedText(row.lane.title, view.left - 6), 4, y + ROW_PIXELS - 5);
  }
  paintRuler(pen, view, color);
  if (!view.stretch) return;
  const [from, to] = view.stretch.map((ns) => Math.max(view.left, view.xOf(ns)));
  pen.fillStyle = color("--fill");
  pen.fillRect(from, 0, to - from, view.height);
}
