// Gains side by side: what algebra says of each, and how each tunes a simulated sampler.

import { setting } from "../address.js";
import { card, fill, glossary, h, heading, patch } from "../dom.js";
import { field, mistyped, numberIn, numberInput, select, showAtFields } from "../forms.js";
import { loadLibrary } from "../plots/bokeh.js";
import { figure, legendOf } from "../plots/figure.js";
import { COLOURS } from "../plots/scene.js";
import { poller } from "../polling.js";
import { MEANINGS, gainCard } from "./explore-gain.js";

const power = (exponent) => ({ kind: "power", exponent, offset: 1, scale: 1 });
const OPENING = {
  gains: [power(1), power(0.6), { kind: "auto" }],
  target: "normal",
  start_ratio: 1000,
  proposals: 20000,
  target_acceptance: 0.3,
  chains: 1,
  repeats: 3,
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
  chains: "Chains",
  repeats: "Repeats",
  seed: "Seed",
};
const LEAD = "Compare gains before a long run. A link to this page repeats the comparison.";
const DAMAGED = "This link is cut short or damaged, so the page shows the default comparison.";

/** Null if the text is no comparison. */
function comparisonIn(text) {
  try {
    const comparison = { ...OPENING, ...JSON.parse(text) };
    return Array.isArray(comparison.gains) ? comparison : null;
  } catch {
    return null;
  }
}

export function explorePage(main, signal) {
  const address = setting("compare", "{}");
  const linked = comparisonIn(address.get());
  const opening = linked ?? OPENING;
  const { notice, every } = poller(signal);

  const target = select(Object.entries(TARGETS), opening.target, { name: "target" });
  const inputs = Object.keys(NUMBERS).map((name) => numberInput(name, opening[name]));
  const sampler = h(
    "div.card-body.row",
    field("Target", target),
    inputs.map((i) => field(NUMBERS[i.name], i)),
  );
  const settingsOf = () => ({
    target: target.value,
    ...Object.fromEntries(inputs.map((input) => [input.name, numberIn(input)])),
  });

  const cards = [];
  const [grid, legend] = [h("div.gains"), h("div.legend")];
  const onclick = () => (add(power(0.75)), changed());
  const addButton = h("button", { type: "button", onclick }, "Add a gain");
  const damage = h("div.notice", !linked && h("p", { role: "alert" }, DAMAGED));
  const context = { signal, subject: "Comparison of gains" };
  const gainPlot = figure("Gain", "", context);
  const pathPlot = figure("Simulated value", "divided by the ideal, which is dashed", context);
  const plots = h("div.plots", gainPlot.element, pathPlot.element);
  const outcome = h("section.card", { hidden: true }, h("div.plot-head", legend), plots);

  function add(gain) {
    const colour = COLOURS.find((free) => !cards.some((other) => other.colour === free));
    const entry = gainCard(gain, colour, () => {
      cards.splice(cards.indexOf(entry), 1);
      entry.element.remove();
      changed();
      addButton.focus({ preventScroll: true });
    });
    cards.push(entry);
    grid.append(entry.element);
  }

  function changed() {
    address.set(JSON.stringify({ ...settingsOf(), gains: cards.map((entry) => entry.read()) }));
    fill(damage);
    compare();
  }

  const compare = every(null, async (turn) => {
    addButton.disabled = cards.length === COLOURS.length;
    const refusals = mistyped(sampler);
    const settings = refusals.length ? null : settingsOf();
    showAtFields(sampler, refusals);
    for (const entry of cards) entry.prepare(settings);
    plots.ariaBusy = "true";
    for (const entry of settings ? [...cards] : []) {
      refusals.push(...(await entry.examine(settings, turn)));
      showAtFields(sampler, refusals);
    }
    await loadLibrary();
    turn.throwIfAborted();
    draw(cards.map((entry) => entry.lines()).filter(Boolean));
  });

  function draw(lines) {
    const paths = lines.map(({ path }) => path);
    const x = { log: true, title: "proposal", whole: true };
    const common = { x, y: { log: true }, view: address.get() };
    patch(legend, legendOf(paths));
    gainPlot.draw({ ...common, lines: lines.map(({ gain }) => gain) });
    pathPlot.draw({ ...common, lines: paths, levels: [{ y: 1 }] });
    outcome.hidden = !lines.length;
    plots.ariaBusy = "false";
  }

  opening.gains.slice(0, COLOURS.length).forEach(add);
  const form = h(
    "form",
    { onchange: changed, onsubmit: (event) => event.preventDefault() },
    card("The simulated sampler", null, sampler),
    grid,
    h("div.under", glossary("What the rows mean", MEANINGS), addButton),
  );
  fill(main, heading("Explore"), h("p.lead", LEAD), damage, notice, form, outcome);
}
