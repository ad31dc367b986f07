// The form of a gain. It holds what was typed, also if that is no gain.

import { fill, h } from "../dom.js";
import { field, numberIn, numberInput, select } from "../forms.js";

const SAEM_PHASES = [
  { steps: 200, gain: { kind: "constant", value: 1 } },
  { gain: { kind: "power", exponent: 0.7, offset: 0, scale: 1 } },
];
const FORMULAS = {
  power: { label: "Power", fields: { exponent: 0.6, offset: 1, scale: 1 } },
  constant: { label: "Constant", fields: { value: 0.1 } },
  logarithmic: { label: "Logarithmic", fields: { offset: 2 } },
};
const KINDS = {
  ...FORMULAS,
  piecewise: { label: "Phases, as in SAEM", editor: phasesEditor },
  auto: { label: "Auto", fields: {}, about: "Grows again while the errors keep one sign." },
  dual_averaging: { label: "Dual averaging", fields: { gamma: 0.05, kappa: 0.75, t0: 10 } },
  written: { label: "Any, as JSON", editor: jsonEditor },
};

const capitalised = (name) => name[0].toUpperCase() + name.slice(1);

/** A form would drop a setting that it lacks, and fill in one that the gain leaves out. */
function hasForm(gain, kinds) {
  const { kind, ...settings } = gain ?? {};
  if (!Object.hasOwn(kinds, kind)) return false;
  if (kind === "written") return typeof settings.text === "string";
  if (kind === "piecewise") {
    const { phases } = settings;
    const fits = (phase, i) =>
      hasForm(phase?.gain, FORMULAS) && "steps" in phase === i < phases.length - 1;
    return Array.isArray(phases) && phases.length > 0 && phases.every(fits);
  }
  const names = (fields) => Object.keys(fields).sort().join();
  return names(kinds[kind].fields) === names(settings);
}

/** `path` is the gain's place in a request. A kind keeps its settings while another is chosen. */
export function gainEditor(given, path, kinds = KINDS) {
  const gain = hasForm(given, kinds) ? given : { kind: "written", text: JSON.stringify(given) };
  const editors = new Map([[gain.kind, editorOf(gain.kind, gain, path)]]);
  const labels = Object.entries(kinds).map(([name, { label }]) => [name, label]);
  const kind = select(labels, gain.kind, { ariaLabel: "Kind of gain", onchange: show });
  const settings = h("div.row.settings");

  function show() {
    if (!editors.has(kind.value)) editors.set(kind.value, editorOf(kind.value, null, path));
    fill(settings, editors.get(kind.value).controls);
  }
  show();
  return { kind, settings, read: () => ({ kind: kind.value, ...editors.get(kind.value).read() }) };
}

function editorOf(kind, gain, path) {
  const { editor, fields, about } = KINDS[kind];
  if (editor) return editor(gain, path);
  const inputs = Object.entries(fields).map(([name, usual]) => [
    name,
    numberInput(`${path}.${name}`, gain?.[name] ?? usual),
  ]);
  return {
    controls: [
      inputs.map(([name, input]) => field(capitalised(name), input)),
      about && h("p.muted", about),
    ],
    read: () => Object.fromEntries(inputs.map(([name, input]) => [name, numberIn(input)])),
  };
}

function jsonEditor(gain, path) {
  const value = gain?.text ?? '{"kind": "power", "exponent": 0.6, "cap": 0.5}';
  const text = h("textarea", { name: path, value, rows: 4, spellcheck: false });
  return { controls: field("Gain as JSON", text), read: () => ({ text: text.value }) };
}

function phasesEditor(gain, path) {
  const box = h("div.phases");
  let readers;
  const read = () => ({ phases: readers.map((reader) => reader()) });

  function edit(change) {
    build(change(read().phases));
    box.lastChild.focus();
    box.dispatchEvent(new Event("change", { bubbles: true }));
  }

  function phaseOf(phase, index, isLast) {
    const place = `${path}.phases[${index}]`;
    const formula = gainEditor(phase.gain, `${place}.gain`, FORMULAS);
    const steps = numberInput(`${place}.steps`, phase.steps ?? 100);
    const onclick = () => edit((phases) => phases.toSpliced(index, 1));
    const remove = h("button.quiet", { type: "button", onclick }, "Remove phase");
    readers.push(() => ({ ...(!isLast && { steps: numberIn(steps) }), gain: formula.read() }));
    return h(
      "fieldset",
      h("legend", `Phase ${index + 1}${isLast ? ", to the end" : ""}`),
      h("div.row", formula.kind, !isLast && remove),
      h("div.row", !isLast && field("Steps", steps), formula.settings),
    );
  }

  function build(phases) {
    readers = [];
    const onclick = () => edit((all) => all.toSpliced(-1, 0, SAEM_PHASES[0]));
    fill(
      box,
      phases.map((phase, index) => phaseOf(phase, index, index === phases.length - 1)),
      h("button", { type: "button", onclick }, "Add a phase"),
    );
  }

  build(gain?.phases ?? SAEM_PHASES);
  return { controls: box, read };
}
