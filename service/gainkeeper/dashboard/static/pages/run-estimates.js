// Statistics, regressions or covariances: a table, and plots of the one that is picked in it.

import { setting } from "../address.js";
import { rowsOf } from "../api.js";
import { card, h, patch } from "../dom.js";
import { badges, findingsByPart } from "../findings.js";
import { NONE, count, estimate, gainName, number } from "../format.js";
import { operatorColumns } from "../operators.js";
import { figure, legendOf } from "../plots/figure.js";
import { COLOURS } from "../plots/scene.js";
import { column, table } from "../table.js";
import { coordinate, marksOf } from "../traces.js";
import { covariancePanel, variancesOf } from "./run-covariances.js";
import { allNumbers, numberColumn } from "./run-numbers.js";

const LONGEST_LINEAR_AXIS = 2000;
const NUMBERS_IN_A_CELL = 3;

/** `arrays` gives a part's numbers under their headings. The first of them is the plotted one. */
export const ESTIMATES = {
  statistics: {
    title: "Statistics",
    unit: "iteration",
    arrays: { Value: (s) => s.value, Average: (s) => s.averaged_value },
    columns: [column("Exponent", (s) => gainName(s.gain), String), operatorColumns.nextGain],
  },
  regressions: {
    title: "Regressions",
    unit: "row",
    arrays: { Coefficient: (r) => r.coefficients },
    columns: [
      { label: "Method", show: (r) => r.method },
      operatorColumns.nextGain,
      column("Multiplier", (r) => r.multiplier, number),
    ],
  },
  covariances: {
    title: "Covariances",
    unit: "draw",
    arrays: { Variance: (c) => variancesOf(c.covariance), Mean: (c) => c.mean },
    columns: [],
  },
};

const flat = (array) => [array ?? []].flat(Infinity);

function firstFew(numbers) {
  const more = numbers.length > NUMBERS_IN_A_CELL ? ", …" : "";
  return numbers.slice(0, NUMBERS_IN_A_CELL).map(estimate).join(", ") + more || NONE;
}

export function estimatesCard(context, section) {
  const { title, unit, arrays, columns } = ESTIMATES[section];
  const labels = Object.keys(arrays);
  const chosen = setting(section);
  let [parts, findingsOf] = [[], null];
  const picked = () => parts.find(({ id }) => id === chosen.get()) ?? parts[0];

  function radio({ id }) {
    const onchange = () => (chosen.set(id), list.show(parts), context.redraw());
    const properties = { type: "radio", name: section, checked: id === picked().id, onchange };
    const input = h("input", { ...properties, ariaLabel: `Plot ${id}` });
    return h("label.pick", input, h("span.name", id));
  }

  const list = table(title, [
    { label: "Id", key: (part) => part.id, show: radio },
    {
      label: "State",
      needs: (part) => findingsOf(part).length,
      show: (part) => badges(findingsOf(part)),
    },
    ...labels.map((label) => ({
      label,
      needs: (part) => arrays[label](part) !== undefined,
      show: (part) => firstFew(flat(arrays[label](part))),
    })),
    ...columns,
    column("Count", (part) => part.count, count),
  ]);
  const numbers = allNumbers(
    "Numbers",
    labels.map((label) => numberColumn(label, label)),
  );
  const legend = h("div.legend");
  const [value, gain] = [figure(labels[0], "", context), figure("Gain", "", context)];
  const panel = section === "covariances" ? covariancePanel(context) : null;
  const plots = h("div", h("div.plots", value.element, gain.element), panel?.element);
  const plotHead = h("div.plot-head", legend);
  const element = card(title, list.filter, list.element, plotHead, plots, numbers.element);

  function show(run, findings) {
    [parts, findingsOf] = [rowsOf(run[section]), findingsByPart(findings, section)];
    element.hidden = !parts.length;
    list.show(parts);
  }

  async function draw(history) {
    const part = picked();
    const { id } = part;
    const { trace, events } = await history.of(section, id);
    const all = labels.map((label) => flat(arrays[label](part)));
    const { length } = all[0];
    const nameOf = (i) => part.names?.[i] ?? (length > 1 ? `${id}[${i}]` : id);
    const cells = (i) => Object.fromEntries(labels.map((label, place) => [label, all[place][i]]));
    numbers.show(length, (i) => ({ id: nameOf(i), ...cells(i) }));

    plots.hidden = trace.count.at(-1) === 0;
    if (plots.hidden) return patch(legend, h("span.muted", "Plots appear with the first report."));
    const marks = marksOf(trace, events);
    const lines = trace.value.at(-1).map((_, i) => ({
      name: nameOf(i),
      colour: COLOURS[i % COLOURS.length],
      dashed: i >= COLOURS.length,
      x: trace.count,
      y: coordinate(trace, i),
      marks: i === 0 ? marks : [],
    }));
    const rest = length > lines.length && `the first ${lines.length} of ${count(length)}`;
    patch(legend, legendOf(lines), rest && h("span.muted", rest));
    const x = { title: unit, log: trace.count.at(-1) > LONGEST_LINEAR_AXIS, whole: true };
    const common = { x, about: id, view: id };
    value.draw({ ...common, lines, y: { log: section === "covariances" } });
    const gainLine = { name: id, colour: COLOURS[0], x: trace.count, y: trace.gain, marks };
    gain.draw({ ...common, lines: [gainLine], y: { log: true } });
    panel?.draw(id, part.covariance);
  }

  return { element, show, draw };
}
