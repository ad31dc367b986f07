// The operator table, and plots of the operators that are ticked in it.

import { setting } from "../address.js";
import { rowsOf } from "../api.js";
import { card, h, patch } from "../dom.js";
import { badge, findingsByPart, isTrouble, troubleFirst } from "../findings.js";
import { operatorColumns as columns, operatorName } from "../operators.js";
import { figure, legendOf } from "../plots/figure.js";
import { COLOURS } from "../plots/scene.js";
import { table } from "../table.js";
import { allPositive, coordinate, marksOf, recentAcceptance } from "../traces.js";

const TICKED_AT_FIRST = 5;

export function operatorsCard(context) {
  const [chosen, axis] = [setting("plot", null), setting("axis", "log")];
  /** The ticked operators' colours by id. */
  const ticked = new Map();
  let operators = [];
  let findingsOf;

  const list = table(
    "Operators",
    [
      { ...columns.name, show: tickBox },
      columns.state((operator) => findingsOf(operator), state),
      columns.value("Tuning"),
      columns.accepted,
      columns.rejected,
      columns.probability,
      columns.acceptance,
      columns.target,
      columns.exponent,
      columns.source,
      columns.nextGain,
    ],
    { order: setting("sort"), text: setting("filter") },
  );
  const logarithmic = h("input", {
    type: "checkbox",
    checked: axis.get() === "log",
    onchange: () => (axis.set(logarithmic.checked ? "log" : "linear"), context.redraw()),
  });
  const legend = h("div.legend");
  const value = figure("Value", "", context);
  const acceptance = figure("Acceptance", "recent; the target is dashed", context);
  const gain = figure("Gain", "", context);
  const plots = h("div.plots", value.element, acceptance.element, gain.element);
  const element = card(
    "Operators",
    list.filter,
    list.element,
    h("div.plot-head", legend, h("label", logarithmic, "Logarithmic x axis")),
    plots,
  );

  const inTrouble = (operator) => findingsOf(operator).some(isTrouble);
  const isFull = () => ticked.size === COLOURS.length;

  /** Until the user chooses: those in trouble, and then the first that have a value. */
  function wanted() {
    if (chosen.all().length) return operators.filter(({ id }) => chosen.all().includes(id));
    const rank = (operator) => (inTrouble(operator) ? 0 : operator.value === null ? 2 : 1);
    return operators.toSorted((a, b) => rank(a) - rank(b)).slice(0, TICKED_AT_FIRST);
  }

  /** An operator keeps its colour for as long as it is ticked. */
  function updateTicks() {
    const ids = wanted()
      .slice(0, COLOURS.length)
      .map(({ id }) => id);
    const hasChanged = ids.length !== ticked.size || ids.some((id) => !ticked.has(id));
    for (const id of ticked.keys()) if (!ids.includes(id)) ticked.delete(id);
    const free = COLOURS.filter((colour) => ![...ticked.values()].includes(colour));
    for (const id of ids) if (!ticked.has(id)) ticked.set(id, free.shift());
    list.show(troubleFirst(operators, findingsOf));
    if (hasChanged) context.redraw();
  }

  function tickBox(operator) {
    const { id } = operator;
    function onchange() {
      const others = [...ticked.keys()].filter((other) => other !== id);
      chosen.set(...(!ticked.has(id) ? [...others, id] : others.length ? others : [""]));
      updateTicks();
    }
    const box = h("input", {
      type: "checkbox",
      checked: ticked.has(id),
      disabled: isFull() && !ticked.has(id),
      ariaLabel: `Plot ${id}`,
      style: `accent-color: ${ticked.get(id) ?? "auto"}`,
      onchange,
    });
    return h("label.pick", box, operatorName(operator));
  }

  function show(run, findings) {
    findingsOf = findingsByPart(findings, "operators");
    operators = rowsOf(run.operators);
    element.hidden = !operators.length;
    updateTicks();
  }

  async function draw(history) {
    const shown = await Promise.all(
      operators.filter(({ id }) => ticked.has(id)).map((o) => withTrace(o, history)),
    );
    plots.hidden = !shown.some((o) => o.proposals > 0);
    const advice = !shown.length
      ? "Tick an operator to plot it."
      : plots.hidden
        ? "Plots appear with the first report."
        : isFull() && operators.length > shown.length && "Untick one to plot another.";
    patch(legend, !plots.hidden && legendOf(shown), advice && h("span.muted", advice));
    if (plots.hidden) return;

    const lines = (yOf) => shown.map((o) => ({ ...o, y: yOf(o.trace) }));
    const values = lines((trace) => coordinate(trace, 0));
    const common = {
      x: { log: logarithmic.checked, title: "proposal", whole: true },
      view: JSON.stringify([...ticked.keys()]),
    };
    value.draw({ ...common, lines: values, y: { log: allPositive(values) } });
    acceptance.draw({
      ...common,
      lines: lines(recentAcceptance),
      y: { range: [-0.03, 1.03] },
      levels: targetsOf(shown),
    });
    gain.draw({ ...common, lines: lines((trace) => trace.gain), y: { log: true } });
  }

  async function withTrace(operator, history) {
    const { id } = operator;
    const { trace, events } = await history.of("operators", id);
    // A point holds what the next proposal will use. Placed there, the start shows on a log axis.
    const x = trace.count.map((made) => made + 1);
    const marks = marksOf(trace, events);
    return { ...operator, name: id, colour: ticked.get(id), trace, x, marks };
  }

  return { element, show, draw, colourOf: (id) => ticked.get(id) };
}

function state({ tuning, value }) {
  return tuning
    ? badge("fine", "tuning")
    : badge("plain", value === null ? "counted" : "not tuning");
}

/** A target that only one operator has takes its colour. */
function targetsOf(operators) {
  const tuned = operators.filter((o) => o.value !== null);
  return [...Map.groupBy(tuned, (o) => o.target_acceptance)].map(([y, [first, ...others]]) =>
    others.length ? { y } : { y, colour: first.colour },
  );
}
