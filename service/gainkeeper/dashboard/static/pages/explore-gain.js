// One gain in the explorer: its form, and what analysis and simulation say of it.

import { Refusal, post } from "../api.js";
import { h, patch, swatch } from "../dom.js";
import { badge, findingList, merged, prose } from "../findings.js";
import { NONE, count, gainName, number, reach } from "../format.js";
import { mistyped, showAtFields } from "../forms.js";
import { gainEditor } from "./explore-editor.js";

const PLOTTED_STEPS = 300;

/** Each row's label, meaning and value. */
const ROWS = [
  ["Robbins–Monro", "Whether the gains sum to infinity while their squares do not.", conditions],
  ["Total gain", "The sum of the gains.", ({ analysis }) => number(analysis?.total_gain)],
  [
    "Reach",
    "How far the value can move in these proposals.",
    ({ analysis }) => reach(analysis?.reach),
  ],
  [
    "Residual noise",
    "A running statistic's final standard deviation, divided by that of one observation.",
    ({ analysis }) => number(Math.sqrt(analysis?.final_variance ?? NaN), 2),
  ],
  [
    "Settles after",
    "The proposals until the simulated value stays within a factor of 2 of the ideal.",
    ({ simulated: { settled_after: after } }) =>
      after === null ? badge("warning", "never") : `${count(after)} proposals`,
  ],
  [
    "Final error",
    "The root mean square of ln(value / ideal) in the second half of the simulation.",
    ({ simulated }) => number(simulated.final_error, 2),
  ],
];

export const MEANINGS = ROWS.map(([label, meaning]) => [label, meaning]);

function conditions({ analysis }) {
  if (!analysis) return badge("plain", "reactive");
  return analysis.robbins_monro.holds ? badge("fine", "holds") : badge("warning", "fails");
}

const reasonOf = ({ analysis }) =>
  analysis?.robbins_monro.reason ??
  "This gain reacts to what the sampler reports, so only a simulation can judge it.";

const isReactive = (gain) => ["auto", "dual_averaging"].includes(gain?.kind);

export function gainCard(given, colour, onRemove) {
  const editor = gainEditor(given, "gain");
  const results = h("div");
  const remove = h("button.quiet", { type: "button", onclick: onRemove }, "Remove");
  const head = h("div.card-head", h("span", swatch({ colour }), editor.kind), remove);
  const element = h("section.card", head, editor.settings, results);
  let [asked, outcome] = [null, null];

  function show(placeholder, findings = []) {
    const valueOf = (get) => (outcome ? get(outcome) : placeholder);
    const rows = ROWS.map(([label, , get]) => [h("dt", label), h("dd", valueOf(get))]);
    const { analysis, simulated } = outcome ?? {};
    patch(
      results,
      h("dl.results", rows),
      outcome && h("p.reason", prose(reasonOf(outcome))),
      findingList([...findings, ...merged(analysis?.findings ?? [], simulated?.findings ?? [])]),
    );
  }

  function refuse(findings) {
    outcome = null;
    show(NONE, showAtFields(element, findings));
  }

  /** Takes away results that do not belong to these settings, which are null if they are wrong. */
  function prepare(settings) {
    const wanted = JSON.stringify([settings, editor.read()]);
    if (wanted === asked && outcome) return;
    [asked, outcome] = [wanted, null];
    showAtFields(element, mistyped(element));
    show(settings ? "…" : NONE);
  }

  /** Gives the findings that concern the sampler's settings and not this gain. */
  async function examine(settings, turn) {
    if (outcome) return [];
    try {
      if (mistyped(element).length) throw new Refusal(mistyped(element));
      outcome = await outcomeOf(gainOf(editor.read()), settings, turn);
      show();
      return [];
    } catch (failure) {
      if (!(failure instanceof Refusal)) throw failure;
      const findings = failure.findings.map((f) => ({
        ...f,
        path: f.path.replace(/^gains\./, ""),
      }));
      const isOwn = ({ path }) => !Object.hasOwn(settings, path);
      refuse(findings.filter(isOwn));
      return findings.filter((finding) => !isOwn(finding));
    }
  }

  function lines() {
    if (!outcome) return null;
    const { gain, simulated, schedule } = outcome;
    const { proposals, values, ideal_values: ideals, gains } = simulated.trace;
    const x = proposals.map((made) => made + 1);
    const name = gain.kind === "power" ? `exponent ${gain.exponent}` : gainName(gain);
    return {
      gain: { name, colour, ...(schedule ?? { x, y: gains }) },
      path: { name, colour, x, y: values.map((value, i) => value / ideals[i]) },
    };
  }

  return { element, colour, read: editor.read, prepare, examine, lines };
}

function gainOf(typed) {
  if (typed.kind !== "written") return typed;
  try {
    return JSON.parse(typed.text);
  } catch {
    const message = "This is not valid JSON. Check its brackets, quotes and commas.";
    throw new Refusal([{ path: "gain", message }]);
  }
}

async function outcomeOf(gain, settings, turn) {
  const { results } = await post("simulations", turn, { ...settings, gains: { gain } });
  if (isReactive(gain)) return { gain, simulated: results.gain };
  const { proposals, target_acceptance } = settings;
  const request = { gain, steps: proposals, target_acceptance };
  const analysis = await post("gains/analysis", turn, request);
  const spread = Array.from(
    { length: PLOTTED_STEPS + 1 },
    (_, i) => analysis.steps ** (i / PLOTTED_STEPS),
  );
  const steps = [...new Set(spread.map(Math.round))];
  const { values } = await post("gains/values", turn, { gain, steps });
  return { gain, simulated: results.gain, analysis, schedule: { x: steps, y: values } };
}
