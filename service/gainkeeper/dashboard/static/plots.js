// Line plots, with marks on the lines and dashed levels.

import { emptyPlot, loadLibrary, setData } from "./bokeh.js";
import { h, swatch, themed } from "./dom.js";

export const COLOURS = [
  "#3b82f6",
  "#f97316",
  "#10b981",
  "#ec4899",
  "#8b5cf6",
  "#ca8a04",
  "#06b6d4",
  "#78716c",
];

const NARROWEST_SPAN = 1e-9; // Relative. Any less would magnify rounding errors.
const DARK = matchMedia("(prefers-color-scheme: dark)");

export const legendOf = (lines) => lines.map(({ name, colour }) => h("span", swatch(colour), name));

export function figure(title, note, signal) {
  const box = h("div.plot", { role: "img", ariaLabel: `Plot of ${title}` });
  const element = h("figure", h("figcaption", h("b", title), h("span", note)), box);
  let plot, plotKind, latest;
  let drawing = Promise.resolve();
  const erase = () => plot?.document.views_manager?.clear();

  /**
   * A line is `{name, colour, x, y, marks?}`, and a mark `{index, symbol, label}`. A level is
   * `{y, colour?}`, dashed across the plot. An axis is `{log?, title?, range?}`. A zoom outlives
   * redrawing for as long as `view` is the same.
   */
  function draw(lines, options) {
    // A plot cannot be replaced while Bokeh is still building it.
    const next = () => drawNow(lines, options);
    return (drawing = drawing.then(next, next));
  }

  async function drawNow(lines, options) {
    await loadLibrary();
    const { x, y, levels = [], view } = options;
    const heights = lines.flatMap((line) => placed(line.y, y)).filter(Number.isFinite);
    element.hidden = !heights.length;
    if (signal.aborted || element.hidden) return;
    const kind = JSON.stringify([x, y, DARK.matches]);
    const isNew = kind !== plotKind;
    if (isNew) {
      erase();
      [plot, plotKind] = [emptyPlot(title, x, y), kind];
    } else if (view !== latest.options.view) plot.reset.emit();
    latest = { lines, options };
    if (!y.log) plot.y_range.min_interval = NARROWEST_SPAN * Math.max(...heights.map(Math.abs));
    setData(plot, layers(lines, levels, x, y));
    if (isNew) await Bokeh.Plotting.show(plot, box);
  }

  DARK.addEventListener("change", () => latest && draw(latest.lines, latest.options), { signal });
  signal.addEventListener("abort", erase);
  return { element, draw };
}

/** Bokeh leaves a gap at NaN. */
const placed = (values, { log }) => values.map((v) => (v === null || (log && v <= 0) ? NaN : v));

function layers(given, levels, xAxis, yAxis) {
  const lines = given.map((l) => ({ ...l, x: placed(l.x, xAxis), y: placed(l.y, yAxis) }));
  const marks = lines.flatMap((line) =>
    [...lonePoint(line), ...(line.marks ?? [])].map(({ index, symbol, label }) => ({
      name: label ? `${line.name} ${label}` : line.name,
      colour: line.colour,
      fill: label ? themed("--card") : line.colour,
      symbol,
      x: line.x[index],
      y: line.y[index],
    })),
  );
  return {
    levels: levels.map(({ y, colour = themed("--muted") }) => ({ y, colour })),
    lines,
    marks: marks.filter(({ x, y }) => Number.isFinite(x + y)),
  };
}

/** A line through one point would be invisible. */
function lonePoint({ y }) {
  const index = y.findIndex(Number.isFinite);
  return index === y.findLastIndex(Number.isFinite) ? [{ index, symbol: "circle" }] : [];
}
