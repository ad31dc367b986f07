// BokehJS: loading it, and a plot in the dashboard's style. Only the pages that plot load it.

import { h, themed } from "./dom.js";
import { count, number } from "./format.js";

const TOUCH = matchMedia("(pointer: coarse)");

let library;

export function loadLibrary() {
  library ??= Promise.all(["bokeh", "bokeh-api"].map(loadScript)).catch(() => {
    library = null;
    throw new Error("The plotting library did not load. Check that the service is running.");
  });
  return library;
}

function loadScript(name) {
  const src = `dashboard/bokeh/${name}.min.js`;
  return new Promise((onload, onerror) =>
    document.head.append(h("script", { src, async: false, onload, onerror })),
  );
}

/** `rowsByLayer` holds the `levels`, `lines` and `marks`. */
export function setData(plot, rowsByLayer) {
  for (const { name, data_source: source } of plot.renderers) {
    const column = (field) => [field, rowsByLayer[name].map((row) => row[field])];
    source.data = Object.fromEntries(source.columns().map(column));
  }
}

export function emptyPlot(title, x, y) {
  const plot = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    x_axis_type: x.log ? "log" : "linear",
    y_axis_type: y.log ? "log" : "linear",
    x_axis_label: x.title,
    x_range: new Bokeh.DataRange1d({ start: x.log ? 0.85 : 0, range_padding: 0.05 }),
    ...(y.range && { y_range: y.range }),
    tools: [],
    toolbar_location: "above",
    background_fill_color: themed("--card"),
    border_fill_color: themed("--card"),
    outline_line_color: null,
    min_border_right: 16,
  });
  addLayers(plot);
  addTools(plot, title);
  for (const grid of plot.grids) grid.grid_line_color = themed("--grid");
  for (const axis of plot.axes) styleAxis(axis);
  for (const axis of plot.xaxes) axis.ticker.min_interval = 1;
  return plot;
}

function addLayers(plot) {
  const layer = (name, ...fields) => ({
    name,
    source: new Bokeh.ColumnDataSource({ data: Object.fromEntries(fields.map((f) => [f, []])) }),
    line_color: { field: "colour" },
  });
  const [x, y] = [{ field: "x" }, { field: "y" }];
  plot.hspan(y, { ...layer("levels", "y", "colour"), line_dash: "dashed" });
  plot.multi_line(x, y, { ...layer("lines", "x", "y", "colour", "name"), line_width: 1.75 });
  plot.scatter(x, y, {
    ...layer("marks", "x", "y", "colour", "name", "fill", "symbol"),
    marker: { field: "symbol" },
    fill_color: { field: "fill" },
    size: 9,
    line_width: 2,
  });
}

function addTools(plot, title) {
  const hover = new Bokeh.HoverTool({
    renderers: plot.renderers.filter(({ name }) => name !== "levels"),
    line_policy: "nearest",
    limit: 1,
    visible: false,
    tooltips: ({ data }, { index, snap_x: x, snap_y: y }) =>
      h("div", h("b", data.name[index]), ` ${number(y)} at ${count(x)}`),
  });
  plot.add_tools(hover, new Bokeh.SaveTool({ filename: title }), new Bokeh.ResetTool());
  // On a touch screen a drag should scroll the page.
  if (!TOUCH.matches) plot.add_tools(new Bokeh.BoxZoomTool({ visible: false }));
  plot.on_event("doubletap", () => plot.reset.emit());
  plot.toolbar.setv({ logo: null, autohide: true });
}

function styleAxis(axis) {
  // Bokeh's own formatter for a log axis can label a tick at 5 as 10.
  class Numbers extends Bokeh.TickFormatter {
    doFormat = (ticks) => ticks.map((tick) => number(tick, 12));
  }
  const text = { font: themed("font-family"), font_size: "11px", color: themed("--muted") };
  for (const [property, value] of Object.entries(text)) {
    axis[`major_label_text_${property}`] = axis[`axis_label_text_${property}`] = value;
  }
  axis.setv({
    formatter: new Numbers(),
    major_label_policy: new Bokeh.NoOverlap(),
    axis_label_text_font_style: "normal",
    axis_line_color: null,
    major_tick_line_color: null,
    major_tick_out: 0,
  });
  if (axis instanceof Bokeh.LogAxis) axis.ticker = logTicker();
  axis.ticker.setv({ num_minor_ticks: 0, mantissas: [1, 2, 5], desired_num_ticks: 5 });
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
