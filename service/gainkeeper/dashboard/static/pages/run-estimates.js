// Statistics, regressions or covariances: a table, and plots of the one that is picked in it.

import { card, fill, h, swatch } from "../dom.js";
import { count, gainName, number, numbers } from "../format.js";
import { rowsOf } from "../operators.js";
import { COLOURS, figure, line } from "../plots.js";
import { column, table } from "../table.js";
import { coordinate, markedLine } from "../traces.js";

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
      column(
        "Next gain",
        (s) => s.next_gain,
        (gain) => number(gain, 3),
      ),
    ],
  },
  regressions: {
    title: "Regressions",
    plotted: "Coefficients",
    unit: "rows",
    columns: [
      text("Coefficients", (r) => numbers(r.coefficients)),
      text("Method", (r) => r.method),
      column(
        "Next gain",
        (r) => r.next_gain,
        (gain) => number(gain, 3),
      ),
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

    const series = trace.value.at(-1).map((_, i, all) => ({
      name: all.length > 1 ? `${id}[${i}]` : id,
      colour: COLOURS[i % COLOURS.length],
      y: coordinate(trace, i),
    }));
    fill(
      legend,
      series.map(({ name, colour }) => h("span", swatch(colour), name)),
    );
    const lines = series.flatMap(({ name, colour, y }, i) =>
      i ? line(name, colour, trace.count, y) : markedLine(name, colour, trace, y, events),
    );
    const x = { title: unit, log: trace.count.at(-1) > 2000 };
    gain.element.hidden = trace.gain.every((g) => g === null);
    await value.draw(lines, { x, y: { log: section === "covariances" }, view: id });
    if (gain.element.hidden) return;
    await gain.draw(markedLine(id, COLOURS[0], trace, trace.gain, events), {
      x,
      y: { log: true },
      view: id,
    });
  }

  return { element, show, draw };
}
