// The columns of the operator table, named as BEAST names them.

import { h, meter } from "./dom.js";
import { NONE, count, gainName, number, share } from "./format.js";
import { column } from "./table.js";

const acceptance = (operator) =>
  operator.proposals ? operator.accepted / operator.proposals : null;
const hasValue = (operator) => operator.value !== null;

export const rowsOf = (parts) => Object.entries(parts).map(([id, part]) => ({ ...part, id }));

export function matching(operators, text) {
  const wanted = text.trim().toLowerCase();
  return operators.filter(({ id, type }) => `${id} ${type ?? ""}`.toLowerCase().includes(wanted));
}

export function operatorName({ id, type }) {
  return h("span.name", h("span", id), type && h("small", { title: type }, type.split(".").at(-1)));
}

export const operatorColumns = {
  value: (label) => column(label, (o) => o.value, number, "The size of its proposals"),
  accepted: column("#accept", (o) => o.accepted, count),
  rejected: column("#reject", (o) => o.proposals - o.accepted, count),
  probability: column("Pr(m)", (o) => o.probability, share, "How often it is picked"),
  target: column("Target", (o) => (hasValue(o) ? o.target_acceptance : null), share),
  nextGain: column(
    "Next gain",
    (o) => o.next_gain,
    (gain) => number(gain, 3),
  ),
  acceptance: {
    ...column("Pr(acc|m)", acceptance, share, "Its accepted share. The tick is the target."),
    show: (o) =>
      h(
        "span.with-meter",
        { title: hasValue(o) ? `Target ${o.target_acceptance}` : "" },
        share(acceptance(o)),
        meter(acceptance(o) ?? 0, hasValue(o) ? o.target_acceptance : null),
      ),
  },
  exponent: column(
    "Exponent",
    (o) => (hasValue(o) ? gainName(o.gain) : null),
    (name) => name ?? NONE,
    "The gain's exponent, or its kind if it is no power",
  ),
  source: {
    label: "Source",
    hint: "Who set the gain: the operator, the schedule, the type's default, or the fallback",
    key: (o) => o.gain_source,
    show: (o) => (hasValue(o) ? o.gain_source : NONE),
  },
  reach: {
    label: "Reach",
    hint: "The values that it can get to in the planned steps",
    show: (o) =>
      o.probability && o.reach
        ? `${number(o.reach.lowest, 3)} to ${number(o.reach.highest, 3)}`
        : NONE,
  },
};
