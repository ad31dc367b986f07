// One gain in the explorer: its settings and its results.

import { field, fill, h, select, swatch } from "../dom.js";
import { badge, failureCard, findingList, merged } from "../findings.js";
import { NONE, count, gainName, number, reach } from "../format.js";

const KINDS = {
  power: { label: "Power", fields: { exponent: 0.6, offset: 1, scale: 1 } },
  constant: { label: "Constant", fields: { value: 0.1 } },
  logarithmic: { label: "Logarithmic", fields: { offset: 2 } },
  auto: {
    label: "Auto",
    fields: {},
    about: "Winds its clock back while the errors keep one sign.",
  },
  dual_averaging: { label: "Dual averaging", fields: { gamma: 0.05, kappa: 0.75, t0: 10 } },
  written: { label: "Any, as JSON" },
};
const PIECEWISE = {
  kind: "piecewise",
  phases: [
    { steps: 200, gain: { kind: "constant", value: 1 } },
    { gain: { kind: "power", exponent: 0.7 } },
  ],
};

export const isReactive = (gain) => ["auto", "dual_averaging"].includes(gain?.kind);

export const labelOf = (gain) =>
  gain.kind === "power" ? `exponent ${gain.exponent}` : gainName(gain);

function editor(kind, gain) {
  const { fields, about } = KINDS[kind];
  if (!fields) {
    const value = JSON.stringify(gain ?? PIECEWISE);
    const text = h("textarea", { value, rows: 6, spellcheck: false, ariaLabel: "Gain as JSON" });
    return { controls: field("Gain", text), read: () => JSON.parse(text.value) };
  }
  const inputs = Object.entries(fields).map(([name, usual]) =>
    h("input", { name, type: "number", step: "any", required: true, value: gain?.[name] ?? usual }),
  );
  return {
    controls: [inputs.map((input) => field(input.name, input)), about && h("p.muted", about)],
    read: () => ({ kind, ...Object.fromEntries(inputs.map((i) => [i.name, i.valueAsNumber])) }),
  };
}

/** A form would drop a setting that it lacks, and fill in one that the gain leaves out. */
function hasForm({ kind, ...settings }) {
  const names = (fields) => Object.keys(fields).sort().join();
  return KINDS[kind]?.fields !== undefined && names(KINDS[kind].fields) === names(settings);
}

export function contender(gain, colour, onRemove) {
  const labels = Object.entries(KINDS).map(([kind, { label }]) => [kind, label]);
  const kind = select(labels, {
    value: hasForm(gain) ? gain.kind : "written",
    ariaLabel: "Kind of gain",
  });
  const [settings, results] = [h("div.row.settings"), h("div")];
  let current;

  function edit(given) {
    current = editor(kind.value, given);
    fill(settings, current.controls);
  }
  kind.onchange = () => edit(null);
  edit(gain);

  function show(analysis, simulated) {
    const rows = [...predicted(analysis), ...observed(simulated)];
    const findings = merged(analysis?.findings ?? [], simulated?.findings ?? []);
    fill(
      results,
      h(
        "dl",
        rows.map(([term, hint, value]) => [h("dt", { title: hint }, term), h("dd", value)]),
      ),
      findings.length > 0 && findingList(findings),
    );
  }

  const remove = h("button.quiet", { type: "button", onclick: onRemove }, "Remove");
  return {
    element: h(
      "section.card",
      h("div.card-head", h("span", swatch(colour), kind), remove),
      settings,
      results,
    ),
    colour,
    read: () => current.read(),
    show,
    refuse: (failure) => fill(results, failureCard(failure)),
  };
}

function predicted(analysis) {
  const { holds, reason } = analysis?.robbins_monro ?? {};
  const verdict = analysis
    ? badge(holds ? "fine" : "warning", holds ? "holds" : "fails", reason)
    : badge(
        "plain",
        "reactive",
        "This gain depends on what the sampler reports, so only a simulation can judge it.",
      );
  const variance = analysis?.final_variance;
  return [
    ["Robbins–Monro", "Whether the gains sum to infinity while their squares do not", verdict],
    ["Total gain", "The sum of the gains", number(analysis?.total_gain)],
    ["Reach", "How far the value can travel in these proposals", reach(analysis?.reach)],
    [
      "Residual noise",
      "A running statistic's final standard deviation, over that of one observation",
      variance == null ? NONE : number(Math.sqrt(variance), 2),
    ],
  ];
}

function observed(simulated) {
  const settled = (after) =>
    after === null ? badge("warning", "never") : `${count(after)} proposals`;
  return [
    [
      "Settles after",
      "Until it stays within a factor of 2 of the ideal",
      simulated ? settled(simulated.settled_after) : "…",
    ],
    [
      "Final error",
      "Root mean square of ln(value / ideal) in the second half",
      simulated ? number(simulated.final_error, 2) : "…",
    ],
  ];
}
