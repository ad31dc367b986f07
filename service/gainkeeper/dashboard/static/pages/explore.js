// Gains side by side: what algebra says of each, and how each tunes a simulated sampler.

import { post } from "../api.js";
import { loadLibrary } from "../bokeh.js";
import { card, field, fill, h, heading, select } from "../dom.js";
import { failureCard } from "../findings.js";
import { COLOURS, figure, legendOf } from "../plots.js";
import { contender, isReactive, labelOf } from "./explore-contender.js";

const MOST_GAINS = 8;
const PLOTTED_STEPS = 300;
const power = (exponent) => ({ kind: "power", exponent, offset: 1, scale: 1 });
const OPENING = {
  gains: [power(1), power(0.6), { kind: "auto" }],
  target: "normal",
  start_ratio: 1000,
  proposals: 20000,
  target_acceptance: 0.3,
  seed: 0,
};
const TARGETS = {
  normal: "Normal",
  normal_20: "Normal, 20 dimensions",
  student_t: "Student t",
  heavy_tailed: "Heavy tails",
  interval: "Bounded interval",
  bimodal: "Two modes",
  spike: "Spike mixture",
  funnel: "Funnel",
  neal_funnel: "Neal's funnel",
  mala: "Langevin (MALA)",
  hmc: "Hamiltonian (HMC)",
};
const NUMBERS = {
  start_ratio: "Start ÷ ideal",
  proposals: "Proposals",
  target_acceptance: "Target acceptance",
  seed: "Seed",
};

export async function explorePage(main, signal, query) {
  const opening = { ...OPENING, ...JSON.parse(query.get("compare")) };
  const target = select(Object.entries(TARGETS), { value: opening.target });
  const inputs = Object.keys(NUMBERS).map((name) =>
    h("input", { name, type: "number", step: "any", required: true, value: opening[name] }),
  );
  const contenders = [];
  const [grid, notice, legend] = [h("div.contenders"), h("div"), h("div.legend")];
  const addButton = h(
    "button",
    { type: "button", onclick: () => (add(power(0.75)), compare()) },
    "Add a gain",
  );
  const gainPlot = figure("Gain", "", signal);
  const pathPlot = figure("Simulated value", "over the ideal, which is dashed", signal);
  const outcome = h(
    "section.card",
    h("div.plot-head", legend),
    h("div.plots", gainPlot.element, pathPlot.element),
  );
  const form = h(
    "form",
    { onchange: compare, onsubmit: (event) => event.preventDefault() },
    card(
      "The sampler",
      null,
      h(
        "div.card-body.row",
        field("Target", target),
        inputs.map((i) => field(NUMBERS[i.name], i)),
        addButton,
      ),
    ),
    notice,
    grid,
  );
  let comparison = new AbortController();

  function add(gain) {
    const colour = COLOURS.find((free) => !contenders.some((other) => other.colour === free));
    const entry = contender(gain, colour, () => {
      contenders.splice(contenders.indexOf(entry), 1);
      entry.element.remove();
      compare();
    });
    contenders.push(entry);
    grid.append(entry.element);
  }

  async function compare() {
    addButton.disabled = contenders.length >= MOST_GAINS;
    comparison.abort();
    comparison = new AbortController();
    if (!form.reportValidity()) return;
    const until = AbortSignal.any([signal, comparison.signal]);
    const settings = {
      target: target.value,
      ...Object.fromEntries(inputs.map((i) => [i.name, i.valueAsNumber])),
    };
    outcome.classList.add("busy");
    fill(notice);
    try {
      const examined = await Promise.all(
        contenders.map((entry) => examine(entry, settings, until)),
      );
      const sound = examined.filter(Boolean);
      until.throwIfAborted();
      const shared = JSON.stringify({ ...settings, gains: sound.map(({ gain }) => gain) });
      history.replaceState(null, "", `#/explore?${new URLSearchParams({ compare: shared })}`);
      outcome.hidden = !sound.length;
      if (sound.length) await simulate(sound, settings, until);
    } catch (failure) {
      if (until.aborted) return;
      outcome.hidden = true;
      fill(notice, failureCard(failure));
    }
    outcome.classList.remove("busy");
  }

  async function simulate(sound, settings, until) {
    const gains = Object.fromEntries(sound.map(({ gain }, index) => [index, gain]));
    const { results } = await post("simulations", until, { ...settings, gains });
    const lines = sound.map(({ entry, gain, analysis, schedule }, index) => {
      entry.show(analysis, results[index]);
      const { proposals, values, ideal_values: ideals, gains: used } = results[index].trace;
      const style = { name: labelOf(gain), colour: entry.colour };
      const x = proposals.map((made) => made + 1);
      return {
        gain: { ...style, ...(schedule ?? { x, y: used }) },
        path: { ...style, x, y: values.map((value, i) => value / ideals[i]) },
      };
    });
    const [gainLines, paths] = [lines.map((l) => l.gain), lines.map((l) => l.path)];
    fill(legend, legendOf(paths));
    const common = { x: { log: true, title: "proposal" }, y: { log: true }, view: location.hash };
    await Promise.all([
      gainPlot.draw(gainLines, common),
      pathPlot.draw(paths, { ...common, levels: [{ y: 1 }] }),
    ]);
  }

  const lead =
    "Compare gains before you spend a week of compute on one. The address holds the comparison.";
  fill(main, heading("Explore"), h("p.lead", lead), form, outcome);
  opening.gains.slice(0, MOST_GAINS).forEach(add);
  await Promise.all([loadLibrary(), compare()]);
}

/** Shows what follows from a gain without sampling. A gain that is refused gives null. */
async function examine(entry, { proposals, target_acceptance }, until) {
  try {
    const gain = entry.read();
    if (isReactive(gain)) {
      entry.show(null);
      return { entry, gain };
    }
    const analysis = await post("gains/analysis", until, {
      gain,
      steps: proposals,
      target_acceptance,
    });
    const spread = Array.from(
      { length: PLOTTED_STEPS + 1 },
      (_, i) => analysis.steps ** (i / PLOTTED_STEPS),
    );
    const steps = [...new Set(spread.map(Math.round))];
    const { values } = await post("gains/values", until, { gain, steps });
    entry.show(analysis);
    return { entry, gain, analysis, schedule: { x: steps, y: values } };
  } catch (failure) {
    // A fault in the sampler's settings belongs to no one gain.
    if (until.aborted || failure.findings?.some(({ path }) => !path.startsWith("gain")))
      throw failure;
    entry.refuse(failure);
    return null;
  }
}
