// The columns of the operator table, named as BEAST names them.

import { h, meter } from "./dom.js";
import { badges } from "./findings.js";
import { NONE, count, gainName, number, share } from "./format.js";
import { column } from "./table.js";

const acceptance = (operator) =>
  operator.proposals ? operator.accepted / operator.proposals : null;
const hasValue = (operator) => operator.value !== null;
const targetOf = (operator) => (hasValue(operator) ? (operator.target_acceptance ?? null) : null);

export function operatorName({ id, type }) {
  return h("span.name", h("span", id), type && h("small", { title: type }, type.split(".").at(-1)));
}

export const operatorColumns = {
  name: { label: "Operator", key: (o) => o.id, show: operatorName },
  state: (findingsOf, otherwise) => ({
    label: "State",
    key: (o) => -findingsOf(o).length,
    show: (o) => (findingsOf(o).length ? badges(findingsOf(o)) : otherwise(o)),
  }),
  value: (label) => column(label, (o) => o.value, number, "The size of its proposals."),
  accepted: column("#accept", (o) => o.accepted, count),
  rejected: column("#reject", (o) => o.proposals - o.accepted, count),
  probability: column("Pr(m)", (o) => o.probability, share, "The chance that it is picked."),
  target: column("Target", targetOf, share, "The acceptance rate that tuning aims at."),
  nextGain: column(
    "Next gain",
    (o) => o.next_gain,
    (gain) => number(gain, 3),
    "How strongly the next result will change the value.",
  ),
  acceptance: {
    ...column("Pr(acc|m)", acceptance, share, "Its acceptance rate. The mark is the target."),
    show: (o) => h("span.with-meter", share(acceptance(o)), meter(acceptance(o) ?? 0, targetOf(o))),
  },
  exponent: column(
    "Exponent",
    (o) => (hasValue(o) ? gainName(o.gain) : null),
    (name) => name ?? NONE,
    "How fast the gain shrinks, or the kind of gain if it is no power law.",
  ),
  source: {
    label: "Source",
    hint: "What set the gain: the operator, the schedule, the type's default, or the fallback.",
    key: (o) => o.gain_source,
    show: (o) => (hasValue(o) ? o.gain_source : NONE),
  },
  reach: {
    label: "Reach",
    hint: "The values that it can get to in the planned steps.",
    needs: (o) => o.reach,
    show: (o) =>
      o.probability && o.reach
        ? `${number(o.reach.lowest, 3)} to ${number(o.reach.highest, 3)}`
        : NONE,
  },
};
