// Statistics, regressions or covariances: a table, and plots of the one that is picked in it.

import { card, fill, h } from "../dom.js";
import { count, gainName, number, numbers } from "../format.js";
import { operatorColumns, rowsOf } from "../operators.js";
import { COLOURS, figure, legendOf } from "../plots.js";
import { column, table } from "../table.js";
import { coordinate, marksOf } from "../traces.js";

const LONGEST_LINEAR_AXIS = 2000;

const text = (label, show) => ({ label, show });
const variances = ({ covariance }) => covariance.map((row, i) => row[i] ?? row);

export const ESTIMATES = {
  statistics: {
    title: "Statistics",
    plotted: "Value",
    unit: "iterations",
    columns: [
      text("Value", (s) => numbers(s.value)),
      text("Average", (s) => numbers(s.averaged_value)),
      column("Exponent", (s) => gainName(s.gain), String),
      operatorColumns.nextGain,
    ],
  },
  regressions: {
    title: "Regressions",
    plotted: "Coefficients",
    unit: "rows",
    columns: [
      text("Coefficients", (r) => numbers(r.coefficients)),
      text("Method", (r) => r.method),
      operatorColumns.nextGain,
      column("Multiplier", (r) => r.multiplier, number),
    ],
  },
  covariances: {
    title: "Covariances",
    plotted: "Variances",
    unit: "draws",
    columns: [
      text("Variances", (c) => numbers(variances(c))),
      text("Mean", (c) => numbers(c.mean)),
    ],
  },
};

export function estimatesCard({ signal, history, tell }, section) {
  const { title, plotted, unit, columns } = ESTIMATES[section];
  let picked = null;
  let names = new Map();

  function radio({ id }) {
    function onchange() {
      picked = id;
      draw().catch(tell);
    }
    const properties = {
      type: "radio",
      name: section,
      checked: id === picked,
      ariaLabel: `Plot ${id}`,
    };
    return h("label.pick", h("input", { ...properties, onchange }), h("span.name", id));
  }

  const list = table([
    { label: "Id", key: (part) => part.id, show: radio },
    ...columns,
    column("Count", (part) => part.count, count),
  ]);
  const legend = h("div.legend");
  const [value, gain] = [figure(plotted, "", signal), figure("Gain", "", signal)];
  const plots = h("div.plots", value.element, gain.element);
  const element = card(title, null, list.element, h("div.plot-head", legend), plots);

  function show(run) {
    const parts = rowsOf(run[section]);
    if (!parts.some(({ id }) => id === picked)) picked = parts[0]?.id ?? null;
    names = new Map(parts.map((part) => [part.id, part.names]));
    element.hidden = !parts.length;
    list.show(parts);
  }

  async function draw() {
    const id = picked;
    if (id === null) return;
    const { trace, events } = await history(section, id);
    if (id !== picked) return;
    plots.hidden = trace.count.at(-1) === 0;
    if (plots.hidden)
      return void fill(legend, h("span.muted", "Plots appear with the first report."));

    const marks = marksOf(trace, events);
    const lines = trace.value.at(-1).map((_, i, all) => ({
      name: names.get(id)?.[i] ?? (all.length > 1 ? `${id}[${i}]` : id),
      colour: COLOURS[i % COLOURS.length],
      x: trace.count,
      y: coordinate(trace, i),
      marks: i === 0 ? marks : [],
    }));
    fill(legend, legendOf(lines));
    const x = { title: unit, log: trace.count.at(-1) > LONGEST_LINEAR_AXIS };
    const gainLine = { name: id, colour: COLOURS[0], x: trace.count, y: trace.gain, marks };
    await Promise.all([
      value.draw(lines, { x, y: { log: section === "covariances" }, view: id }),
      gain.draw([gainLine], { x, y: { log: true }, view: id }),
    ]);
  }

  return { element, show, draw };
}
