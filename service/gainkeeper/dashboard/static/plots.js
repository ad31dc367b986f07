// Line plots, drawn by Plotly. The library is large, so it loads when the first plot needs it.

import { h } from "./dom.js";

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

const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};

let library;

export function loadLibrary() {
  return (library ??= new Promise((resolve, reject) => {
    const onerror = () => {
      library = null;
      reject(new Error("The plotting library did not load. Check that the service is running."));
    };
    const onload = () => resolve(window.Plotly);
    document.head.append(h("script", { src: "dashboard/plotly.js", onload, onerror }));
  }));
}

/** Plotly reads tags and entities in its labels. */
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

export const line = (name, colour, x, y, style = {}) => ({
  x,
  y,
  name: literal(name),
  mode: y.filter((value) => value !== null).length > 1 ? "lines" : "markers",
  line: { color: colour, width: 1.75, ...style },
  marker: { color: colour },
  hovertemplate: "%{y:.4~g} at %{x:,}<extra>%{fullData.name}</extra>",
});

/** A dashed line across the plot. */
export const level = (y, colour = themed("--muted")) => ({
  type: "line",
  xref: "paper",
  x0: 0,
  x1: 1,
  y0: y,
  y1: y,
  layer: "below",
  line: { color: colour, width: 1, dash: "dash" },
});

/** `points` are `{x, y, symbol, label}`. */
export const marks = (colour, points) => ({
  x: points.map((point) => point.x),
  y: points.map((point) => point.y),
  text: points.map((point) => literal(point.label)),
  mode: "markers",
  marker: {
    symbol: points.map((point) => point.symbol),
    size: 10,
    color: themed("--card"),
    line: { color: colour, width: 2 },
  },
  hovertemplate: "%{text} at %{x:,}<extra></extra>",
});

const themed = (name) => getComputedStyle(document.body).getPropertyValue(name);

function decades(values) {
  const positive = values.filter((value) => value > 0);
  return Math.log10(Math.max(...positive)) - Math.log10(Math.min(...positive));
}

/** Left alone, Plotly labels the ticks inside a decade with bare digits. */
function ticks(span) {
  if (span >= 2) return { dtick: Math.ceil(span / 6), exponentformat: "power" };
  return { dtick: span >= 0.7 ? "D2" : undefined, tickformat: ",.6~g" };
}

function axis({ log, title, range }, values) {
  return {
    type: log ? "log" : "linear",
    title: { text: title, standoff: 6 },
    range,
    ...ticks(log ? decades(values) : 0),
    gridcolor: themed("--grid"),
    zeroline: false,
    ticklabelstandoff: 4,
    automargin: true,
  };
}

export function figure(title, note, signal) {
  const canvas = h("div.plot", { role: "img", ariaLabel: `Plot of ${title}` });
  signal.addEventListener("abort", () => window.Plotly?.purge(canvas));

  /** Axes are `{log, title, range}`. A zoom outlives redrawing for as long as `view` is the same. */
  async function draw(traces, { x, y, shapes = [], view }) {
    const Plotly = await loadLibrary();
    if (signal.aborted) return;
    const end = Math.max(2, ...traces.flatMap((trace) => trace.x));
    const layout = {
      xaxis: axis({ range: x.log ? [0, 1.02 * Math.log10(end)] : [0, 1.02 * end], ...x }, [1, end]),
      yaxis: axis(
        y,
        traces.flatMap((trace) => trace.y),
      ),
      shapes,
      uirevision: view,
      showlegend: false,
      hovermode: "closest",
      // On a touch screen a drag should scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      margin: { l: 48, r: 10, t: 8, b: 42 },
      font: { family: themed("font-family"), size: 11, color: themed("--muted") },
      hoverlabel: { namelength: 40 },
      paper_bgcolor: themed("--card"),
      plot_bgcolor: themed("--card"),
    };
    await Plotly.react(canvas, traces, layout, CONFIG);
  }

  return { element: h("figure", h("figcaption", h("b", title), h("span", note)), canvas), draw };
}
