// Effective sample sizes in a table.

import { h, meter } from "./dom.js";
import { NONE, count } from "./format.js";
import { column } from "./table.js";

export const ENOUGH_ESS = 200;

export const essColumn = column(
  "ESS",
  (row) => row.ess,
  (ess) => (ess === null ? NONE : h("span.with-meter", count(ess), meter(ess / ENOUGH_ESS))),
  `The effective sample size, without the first tenth of the chain. A full bar is ${ENOUGH_ESS}.`,
);
