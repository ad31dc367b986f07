// The operator table, and plots of the operators that are ticked in it.

import { card, fill, filterBox, h } from "../dom.js";
import { badge, badges } from "../findings.js";
import { matching, operatorColumns as columns, operatorName, rowsOf } from "../operators.js";
import { COLOURS, figure, legendOf } from "../plots.js";
import { table } from "../table.js";
import { allPositive, coordinate, marksOf, recentAcceptance } from "../traces.js";

const TICKED_AT_FIRST = 5;

export function operatorsCard({ signal, history, tell }) {
  /** The ticked operators' colours by id, oldest tick first. */
  const ticked = new Map();
  let operators = null;
  let findingsById = new Map();
  let drawing = 0;

  const findingsOf = ({ id }) => findingsById.get(id) ?? [];
  const list = table([
    { label: "Operator", key: (o) => o.id, show: tickBox },
    columns.value("Tuning"),
    columns.accepted,
    columns.rejected,
    columns.probability,
    columns.acceptance,
    columns.exponent,
    columns.source,
    columns.nextGain,
    { label: "State", key: (o) => -findingsOf(o).length, show: state },
  ]);
  const filter = filterBox("Filter operators", showRows);
  const logarithmic = h("input", {
    type: "checkbox",
    checked: true,
    onchange: () => draw().catch(tell),
  });
  const legend = h("div.legend");
  const value = figure("Value", "", signal);
  const acceptance = figure("Acceptance", "recent; dashed is the target", signal);
  const gain = figure("Gain", "", signal);
  const plots = h("div.plots", value.element, acceptance.element, gain.element);
  const element = card(
    "Operators",
    filter,
    list.element,
    h("div.plot-head", legend, h("label", logarithmic, "Logarithmic x axis")),
    plots,
  );

  function tick(id) {
    if (ticked.size === COLOURS.length) ticked.delete(ticked.keys().next().value);
    ticked.set(
      id,
      COLOURS.find((colour) => ![...ticked.values()].includes(colour)),
    );
  }

  function tickBox(operator) {
    const { id } = operator;
    function onchange() {
      if (!ticked.delete(id)) tick(id);
      showRows();
      draw().catch(tell);
    }
    const box = h("input", {
      type: "checkbox",
      checked: ticked.has(id),
      ariaLabel: `Plot ${id}`,
      onchange,
    });
    box.style.accentColor = ticked.get(id) ?? "";
    return h("label.pick", box, operatorName(operator));
  }

  function state(operator) {
    if (findingsOf(operator).length) return badges(findingsOf(operator));
    if (operator.tuning) return badge("fine", "tuning");
    return badge("plain", operator.value === null ? "counted" : "not tuning");
  }

  function showRows() {
    list.show(matching(operators, filter.value));
  }

  function show(run, findings) {
    const isFirst = !operators?.length;
    operators = rowsOf(run.operators);
    findingsById = Map.groupBy(
      findings.filter((f) => f.section === "operators"),
      (f) => f.id,
    );
    for (const id of ticked.keys()) if (!Object.hasOwn(run.operators, id)) ticked.delete(id);
    if (isFirst) {
      const tunedFirst = operators.toSorted((a, b) => (a.value === null) - (b.value === null));
      for (const { id } of tunedFirst.slice(0, TICKED_AT_FIRST)) tick(id);
    }
    element.hidden = !operators.length;
    filter.hidden = operators.length <= COLOURS.length;
    showRows();
  }

  async function draw() {
    const turn = ++drawing;
    const shown = await Promise.all(operators.filter(({ id }) => ticked.has(id)).map(withTrace));
    if (turn !== drawing) return;
    plots.hidden = !shown.some((o) => o.proposals > 0);
    const advice = shown.length
      ? "Plots appear with the first report."
      : "Tick an operator to plot it.";
    fill(legend, plots.hidden ? h("span.muted", advice) : legendOf(shown));
    if (plots.hidden) return;

    const lines = (yOf) => shown.map((o) => ({ ...o, y: yOf(o.trace) }));
    const values = lines((trace) => coordinate(trace, 0));
    const gains = lines((trace) => trace.gain);
    const common = {
      x: { log: logarithmic.checked, title: "proposal" },
      view: JSON.stringify([...ticked.keys()]),
    };
    await Promise.all([
      value.draw(values, { ...common, y: { log: allPositive(values) } }),
      acceptance.draw(lines(recentAcceptance), {
        ...common,
        y: { range: [-0.03, 1.03] },
        levels: targetsOf(shown),
      }),
      gain.draw(gains, { ...common, y: { log: true } }),
    ]);
  }

  async function withTrace(operator) {
    const { id } = operator;
    const { trace, events } = await history("operators", id);
    // A point holds what the next proposal will use. Placed there, the start shows on a log axis.
    const x = trace.count.map((made) => made + 1);
    return {
      ...operator,
      name: id,
      colour: ticked.get(id),
      trace,
      x,
      marks: marksOf(trace, events),
    };
  }

  return { element, show, draw };
}

/** A target that only one operator has takes its colour. */
function targetsOf(operators) {
  const tuned = operators.filter((o) => o.value !== null);
  return [...Map.groupBy(tuned, (o) => o.target_acceptance)].map(([y, [first, ...others]]) =>
    others.length ? { y } : { y, colour: first.colour },
  );
}
