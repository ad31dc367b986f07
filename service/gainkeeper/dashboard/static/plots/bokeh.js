// BokehJS: loading it, and painting a scene. Only the pages that plot load it.

import { Outage } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { COLOURS } from "./scene.js";

const PAPER = { card: "#ffffff", grid: "#e5e7eb", muted: "#374151", scale: 2.2 };
const PAPER_FRAME = { frame_width: 1500, frame_height: 950 };
const DIVERGING = ["#2563eb", "#f97316"];
const SHADES = 41;

let library;

export function loadLibrary() {
  library ??= Promise.all(["bokeh", "bokeh-api"].map(loadScript)).catch(() => {
    library = null;
    throw new Outage("The plotting library did not load. Check that the service is running.");
  });
  return library;
}

function loadScript(name) {
  const src = `dashboard/bokeh/${name}.min.js`;
  return new Promise((onload, onerror) =>
    document.head.append(h("script", { src, async: false, onload, onerror })),
  );
}

const themed = (name) => getComputedStyle(document.body).getPropertyValue(name);

const screenStyle = () => ({
  card: themed("--card"),
  grid: themed("--grid"),
  muted: themed("--muted"),
  scale: 1,
});

/** Each draws the rows that `rowsByLayer` gives it. From the back to the front. */
const LAYERS = {
  bands: {
    glyph: "vstrip",
    fields: { x0: "left", x1: "right" },
    look: ({ muted }) => ({ fill_color: muted, fill_alpha: 0.13, line_color: null }),
  },
  matrix: {
    glyph: "image",
    fields: { image: "image", x: "corner", y: "corner", dw: "size", dh: "size" },
    look: (style) => ({ color_mapper: colourMapper(style) }),
  },
  bars: {
    glyph: "quad",
    fields: { left: "left", right: "right", top: "top" },
    look: ({ card }) => ({ bottom: 0, fill_color: COLOURS[0], line_color: card }),
  },
  levels: {
    glyph: "hspan",
    fields: { y: "y", line_color: "colour" },
    look: ({ scale }) => ({ line_dash: "dashed", line_width: scale }),
  },
  lines: {
    glyph: "multi_line",
    fields: { xs: "x", ys: "y", line_color: "colour", line_dash: "dash", line_width: "width" },
    look: () => ({ line_join: "round" }),
  },
  marks: {
    glyph: "scatter",
    fields: { x: "x", y: "y", line_color: "colour", fill_color: "fill", marker: "symbol" },
    look: ({ scale }) => ({ size: 9 * scale, line_width: 2 * scale }),
  },
};

function rowsByLayer({ lines, levels, bands, bars, matrix }, style) {
  const drawn = lines.filter(({ colour }) => colour);
  const marks = drawn.flatMap((line) =>
    [...dotsOf(line), ...(line.marks ?? [])].map(({ index, symbol, label }) => ({
      name: label ? `${line.name} ${label}` : line.name,
      colour: line.colour,
      fill: label ? style.card : line.colour,
      symbol,
      x: line.x[index],
      y: line.y[index],
    })),
  );
  return {
    bands,
    bars,
    matrix: matrix && [{ image: imageOf(matrix), corner: -0.5, size: matrix.length }],
    levels: levels?.map(({ y, colour = style.muted }) => ({ y, colour })),
    lines: drawn.map((line) => ({
      ...line,
      dash: line.dashed ? "dashed" : "solid",
      width: (line.dotted ? 0 : line.faint ? 1 : 1.75) * style.scale,
    })),
    marks: marks.filter(({ x, y }) => Number.isFinite(x + y)),
  };
}

/** A line through one point would be invisible. */
function dotsOf({ y, dotted }) {
  if (dotted) return y.map((_, index) => ({ index, symbol: "circle" }));
  const index = y.findIndex(Number.isFinite);
  return index === y.findLastIndex(Number.isFinite) ? [{ index, symbol: "circle" }] : [];
}

function imageOf(rows) {
  const { ndarray } = Bokeh.require("core/util/ndarray");
  return ndarray(rows.flat(), { dtype: "float64", shape: [rows.length, rows.length] });
}

function colourMapper({ grid }) {
  const palette = Array.from({ length: SHADES }, (_, shade) => {
    const value = (2 * shade) / (SHADES - 1) - 1;
    const opacity = Math.round(255 * Math.abs(value));
    return DIVERGING[Number(value > 0)] + opacity.toString(16).padStart(2, "0");
  });
  return new Bokeh.LinearColorMapper({ palette, low: -1, high: 1, nan_color: grid });
}

function setScene(plot, scene, ranges, style) {
  const layers = rowsByLayer(scene, style);
  for (const { name, data_source: source } of plot.renderers) {
    const column = (field) => [field, layers[name].map((row) => row[field])];
    source.data = Object.fromEntries(source.columns().map(column));
  }
  plot.x_range.setv({ start: ranges.x[0], end: ranges.x[1] });
  plot.y_range.setv({ start: ranges.y[0], end: ranges.y[1] });
}

function newPlot(scene, ranges, style, size) {
  const { x, y } = scene;
  const plot = Bokeh.Plotting.figure({
    ...size,
    x_axis_type: x.log ? "log" : "linear",
    y_axis_type: y.log ? "log" : "linear",
    x_axis_label: x.title,
    y_axis_label: y.title,
    x_range: ranges.x,
    y_range: ranges.y,
    tools: [],
    toolbar_location: null,
    background_fill_color: style.card,
    border_fill_color: style.card,
    outline_line_color: scene.matrix ? style.grid : null,
    min_border_right: Math.round(16 * style.scale),
  });
  for (const name of layersOf(scene)) {
    const { glyph, fields, look } = LAYERS[name];
    const data = Object.fromEntries(["name", ...Object.values(fields)].map((field) => [field, []]));
    const specs = Object.entries(fields).map(([property, field]) => [property, { field }]);
    const source = new Bokeh.ColumnDataSource({ data });
    const properties = { name, source, ...Object.fromEntries(specs), ...look(style) };
    // With one argument, Bokeh takes it for the one position that `hspan` has.
    plot[glyph](...(glyph === "hspan" ? [properties.y, properties] : [properties]));
  }
  styleAxis(plot.xaxes[0], plot.xgrids[0], x, style);
  styleAxis(plot.yaxes[0], plot.ygrids[0], y, style);
  if (scene.matrix) addColourBar(plot, style);
  setScene(plot, scene, ranges, style);
  return plot;
}

const layersOf = (scene) => Object.keys(LAYERS).filter((name) => name === "marks" || scene[name]);

const font = (prefix, { muted, scale }, pixels = 11) => ({
  [`${prefix}_font`]: themed("font-family"),
  [`${prefix}_font_size`]: `${pixels * scale}px`,
  [`${prefix}_font_style`]: "normal",
  [`${prefix}_color`]: muted,
});

function addColourBar(plot, style) {
  const bar = new Bokeh.ColorBar({
    color_mapper: colourMapper(style),
    width: Math.round(10 * style.scale),
    background_fill_color: style.card,
    major_tick_line_color: null,
    ...font("major_label_text", style),
  });
  plot.add_layout(bar, "right");
  for (const grid of plot.grids) grid.visible = false;
}

/** 2e7 is easier to read than 20000000. */
const tickLabel = (tick) =>
  number(tick, 14).replace(/^(-?\d)(0{6,})$/, (_, digit, zeros) => `${digit}e${zeros.length}`);

function styleAxis(axis, grid, { log, whole }, style) {
  // Bokeh's own formatter for a log axis can label a tick at 5 as 10.
  class Numbers extends Bokeh.TickFormatter {
    doFormat = (ticks) => ticks.map(tickLabel);
  }
  const ticker = log ? logTicker() : axis.ticker;
  ticker.setv({ num_minor_ticks: 0, mantissas: [1, 2, 5], desired_num_ticks: 5 });
  if (whole) ticker.min_interval = 1;
  axis.setv({
    ticker,
    formatter: new Numbers(),
    major_label_policy: new Bokeh.NoOverlap(),
    ...font("major_label_text", style),
    ...font("axis_label_text", style),
    axis_line_color: null,
    major_tick_line_color: null,
    major_tick_out: 0,
  });
  grid.setv({ ticker, grid_line_color: style.grid, grid_line_width: style.scale });
}

/** Below two decades Bokeh spaces ticks linearly, and leaves most of a log axis bare. */
function logTicker() {
  class Ticker extends Bokeh.LogTicker {
    get_ticks_no_defaults(low, high, ...rest) {
      if (!(high > 8 * low && high < 100 * low)) {
        return super.get_ticks_no_defaults(low, high, ...rest);
      }
      const unit = 10 ** Math.floor(Math.log10(low));
      const ticks = [1, 2, 5, 10, 20, 50, 100, 200, 500].map((multiple) => multiple * unit);
      return { major: ticks.filter((tick) => low <= tick && tick <= high), minor: [] };
    }
  }
  return new Ticker();
}

/** Paints scenes into `box`, one call at a time. It builds a plot anew only when it must. */
export function painter(box) {
  let view, kind;
  const erase = () => view?.model.document?.views_manager?.clear();

  async function paint(scene, ranges) {
    const style = screenStyle();
    const axes = [scene.x, scene.y].map(({ log, title }) => [log, title]);
    const wanted = JSON.stringify([axes, layersOf(scene), style]);
    if (wanted === kind) setScene(view.model, scene, ranges, style);
    else {
      erase();
      const plot = newPlot(scene, ranges, style, { sizing_mode: "stretch_both" });
      [view, kind] = [await Bokeh.Plotting.show(plot, box), wanted];
    }
    await view.ready;
    return view.frame;
  }

  return { paint, erase };
}

/** A large PNG on white, with the titles and the legend that the page has around a plot. */
export async function picture(scene, ranges, { title, subtitle, yTitle }) {
  const size = { ...PAPER_FRAME, min_border: 40 };
  const plot = newPlot(scene, ranges, PAPER, size);
  const heading = (text, pixels) =>
    new Bokeh.Title({ text: new Bokeh.PlainText({ text }), ...font("text", PAPER, pixels) });
  const notes = [subtitle, ...(scene.bands ?? []).map(({ name }) => `${name} is shaded`)];
  plot.add_layout(heading(notes.filter(Boolean).join("; "), 11), "above");
  plot.add_layout(heading(title, 15), "above");
  plot.yaxes[0].axis_label = new Bokeh.PlainText({ text: scene.y.title ?? yTitle });
  addLegend(plot, scene);

  const box = document.body.appendChild(h("div.offscreen"));
  try {
    const view = await Bokeh.Plotting.show(plot, box);
    await view.ready;
    return await view.export("png").to_blob();
  } finally {
    plot.document?.views_manager?.clear();
    box.remove();
  }
}

function addLegend(plot, { lines }) {
  const renderers = plot.renderers.filter(({ name }) => name === "lines");
  const items = lines
    .filter(({ colour }) => colour)
    .flatMap(({ name, faint }, index) =>
      faint ? [] : new Bokeh.LegendItem({ label: { value: name }, renderers, index }),
    );
  const look = { location: "top", border_line_color: null, glyph_width: 44, spacing: 10 };
  plot.add_layout(new Bokeh.Legend({ items, ...look, ...font("label_text", PAPER) }), "right");
}
