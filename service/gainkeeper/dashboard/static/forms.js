// Fields, and the one way to show a refusal at them. A control's `name` is its path in the API.

import { h, patch } from "./dom.js";
import { prose } from "./findings.js";

const NUMBER = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i;
const COMMA_OF_THOUSANDS = /^[-+]?[1-9]\d{0,2}(,\d{3})+$/;

let fields = 0;

export function field(label, control) {
  const id = `field-${++fields}`;
  control.id = id;
  control.setAttribute("aria-describedby", `${id}-refusal`);
  const refusal = h("p.refusal", { id: `${id}-refusal`, ariaLive: "polite" });
  return h("div.field", h("label", { htmlFor: id }, label), control, refusal);
}

export const options = (labels, chosen) =>
  labels.map(([value, label]) => h("option", { value, selected: value === chosen }, label));

export const select = (labels, chosen, properties = {}) =>
  h("select", properties, options(labels, chosen));

export function filterBox(label, text, onChange) {
  function oninput({ target }) {
    text.set(target.value);
    onChange();
  }
  return h("input", {
    type: "search",
    placeholder: label,
    ariaLabel: label,
    value: text.get(),
    maxLength: 200,
    oninput,
  });
}

/** Not `type=number`, which drops a comma without a word. */
export const numberInput = (name, value) =>
  h("input", { name, value: value ?? "", inputMode: "decimal", autocomplete: "off" });

/** The number, or else the text as typed. */
export function numberIn({ value }) {
  const text = value.trim();
  const number = Number(text.replace(",", "."));
  return NUMBER.test(text) && !COMMA_OF_THOUSANDS.test(text) && isFinite(number) ? number : value;
}

/** Findings, like the service's, for the fields that should hold a number and do not. */
export const mistyped = (form) =>
  [...form.querySelectorAll("[inputmode=decimal]")]
    .filter((input) => typeof numberIn(input) !== "number")
    .map(({ name, value }) => ({
      path: name,
      message: value.includes(",")
        ? "Leave out the comma, or write a point for decimals."
        : "Enter a number.",
    }));

const controlsOf = (form) => [...form.querySelectorAll(".field > [name]")];

/** The findings, with the form's labels in place of the API's names. */
export function reworded(form, findings) {
  const labelOf = (name) =>
    controlsOf(form).find((control) => `.${control.name}`.endsWith(`.${name}`))?.labels[0];
  const worded = (code, name) => (labelOf(name) ? `“${labelOf(name).textContent}”` : code);
  const plain = (message) => message.replace(/`(\w+)`( \(`--[\w-]+` in the command\))?/g, worded);
  return findings.map((finding) => ({ ...finding, message: plain(finding.message) }));
}

/** Shows each finding at its field, and clears the other fields. Gives those that have none. */
export function showAtFields(form, findings) {
  const controls = controlsOf(form);
  const controlOf = ({ path }) =>
    controls.findLast(({ name }) => path === name || path.startsWith(`${name}.`));
  const byControl = Map.groupBy(reworded(form, findings), controlOf);
  for (const control of controls) {
    const messages = new Set(byControl.get(control)?.map(({ message }) => message));
    control.ariaInvalid = messages.size ? "true" : null;
    patch(control.nextElementSibling, prose([...messages].join(" ")));
  }
  return byControl.get(undefined) ?? [];
}
