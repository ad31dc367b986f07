// Tuned weights over time, and how well each watched quantity has mixed.

import { setting } from "../address.js";
import { entriesOf, rowsOf } from "../api.js";
import { card, facts, h, patch } from "../dom.js";
import { badge } from "../findings.js";
import { ENOUGH_ESS, essColumn } from "../ess.js";
import { NONE, count, duration, number } from "../format.js";
import { figure, legendOf } from "../plots/figure.js";
import { column, nameColumn, table } from "../table.js";

const FAINT = "#9ca3af";

const percent = (share) => `${number(100 * share, 3)}%`;

/** `colourOf` gives the colour of an operator that is ticked. */
export function weightsCard(context, colourOf) {
  const list = table(
    "Weights",
    [
      nameColumn("Operator"),
      column("Declared", (row) => row.declared, percent),
      column("Now", (row) => row.now, percent),
      column(
        "Change",
        (row) => row.now / row.declared,
        (ratio) => (ratio < 0.95 ? `÷${number(1 / ratio, 2)}` : `×${number(ratio, 2)}`),
      ),
    ],
    { order: setting("weights", "-Now") },
  );
  const [summary, legend] = [h("p.facts"), h("div.legend")];
  const plot = figure("Weights", "the chance that each operator is picked", context);
  const plots = h("div", h("div.plot-head", legend), h("div.plots", plot.element));
  const element = card("Weights", summary, h("div.halves", list.element, plots));
  let steps = 0;

  function show({ weights, operators }) {
    element.hidden = !weights;
    if (!weights) return;
    const declared = new Map(rowsOf(operators).map(({ id, weight }) => [id, weight]));
    const total = [...declared.values()].reduce((a, b) => a + b);
    const row = ([id, now]) => ({ id, now, declared: declared.get(id) / total });
    list.show(
      entriesOf(weights.probabilities)
        .map(row)
        .filter((row) => row.declared),
    );
    const { speedup, tuning } = weights;
    const gain = speedup && `expected speed-up ${number(speedup, 2)}× over the declared weights`;
    patch(summary, facts(tuning ? "tuning" : "not tuning", gain));
    steps = weights.steps;
  }

  async function draw(history) {
    const { weights } = await history.any();
    if (!weights) return;
    // Changes come at doubling steps, so the axis is logarithmic, and starts before the first.
    const last = Math.max(steps, weights.steps.at(-1), 1);
    const edges = [Math.ceil((weights.steps[1] ?? last) / 2), ...weights.steps.slice(1), last];
    const lines = entriesOf(weights.probabilities).map(([id, shares]) => ({
      name: id,
      colour: colourOf(id) ?? FAINT,
      faint: !colourOf(id),
      x: shares.flatMap((_, i) => edges.slice(i, i + 2)),
      y: shares.flatMap((share) => [share, share]),
    }));
    const others = lines.some(({ faint }) => faint) ? [{ name: "not ticked", colour: FAINT }] : [];
    patch(legend, legendOf([...lines.filter(({ faint }) => !faint), ...others]));
    lines.sort((a, b) => b.faint - a.faint);
    plot.draw({ lines, x: { log: true, title: "step", whole: true }, y: { log: true } });
  }

  return { element, show, draw };
}

export function mixingCard() {
  const list = table(
    "Quantities",
    [
      nameColumn("Quantity"),
      essColumn,
      column(
        "Time left",
        (quantity) => quantity.seconds_left,
        (seconds) =>
          seconds === null ? NONE : seconds ? duration(seconds) : badge("fine", "done"),
        `About how long the chains must run until its ESS is ${ENOUGH_ESS}.`,
      ),
      {
        label: "Role",
        hint: "A guard need not become faster. It only must not become the slowest quantity.",
        needs: ({ guard }) => guard,
        show: ({ guard }) => guard && badge("plain", "guard"),
      },
    ],
    { order: setting("quantities") },
  );
  const summary = h("p.facts.card-body");
  const element = card("Effective sample sizes", list.filter, summary, list.element);

  function show({ weights }) {
    element.hidden = !weights;
    if (!weights) return;
    const size = ({ ess }) => ess ?? Number.MAX_VALUE;
    const quantities = rowsOf(weights.quantities).sort(
      (a, b) => a.guard - b.guard || size(a) - size(b),
    );
    list.show(quantities);
    patch(summary, facts(outlook(quantities)));
  }

  return { element, show };
}

function outlook([{ id, ess, guard, seconds_left: left }, ...others]) {
  if (ess === null) return "There are no estimates yet.";
  const hasGuards = !guard && others.some((other) => other.guard);
  return [
    `${hasGuards ? "apart from the guards, " : ""}the slowest is ${id}, with an ESS of ${count(ess)}`,
    left > 0 && `about ${duration(left)} until it is ${ENOUGH_ESS}`,
  ];
}
