// A finished SAEM fit: each parameter's estimate, and its trace through the phases.

import { card, facts, h } from "../dom.js";
import { badge, badges } from "../findings.js";
import { count, estimate, number, plural } from "../format.js";
import { figure } from "../plots/figure.js";
import { COLOURS } from "../plots/scene.js";
import { column, nameColumn, table } from "../table.js";

const TRACES_AT_A_TIME = 12;
const NO_PROOF =
  "There is no sign of trouble. That does not prove convergence: compare other starts and seeds.";

export const fitInWords = ({ program }) => `A SAEM fit${program ? ` by ${program}` : ""}`;

export function fitCards(fit, context) {
  const findingsOf = ({ signs }) => fit.findings.filter(({ code }) => signs.includes(code));
  const list = table("Parameters", [
    nameColumn("Parameter"),
    {
      label: "State",
      key: ({ signs }) => -signs.length,
      show: (p) =>
        p.signs.length ? badges(findingsOf(p)) : badge("plain", p.fixed ? "fixed" : "no findings"),
    },
    column("Final value", ({ value }) => value, estimate),
    column(
      "Monte Carlo noise",
      ({ noise }) => noise,
      (noise) => number(noise, 2),
      "About how far another seed would move the final value. This is not a standard error.",
    ),
  ]).show(fit.parameters.map((parameter) => ({ ...parameter, id: parameter.name })));
  return [
    !fit.findings.length && card("Findings", null, h("p.card-body", NO_PROOF)),
    tracesCard(fit, context),
    card("Parameters", list.filter, list.element),
  ];
}

/** Those with a sign of trouble come first. */
function tracesCard({ parameters, iterations, exploration, smoothing }, context) {
  const waiting = parameters
    .filter(({ fixed }) => !fixed)
    .sort((a, b) => b.signs.length - a.signs.length);
  const plots = h("div.plots.small");
  const more = h("button", { onclick: addTraces });

  function addTraces() {
    for (const { name, trace, signs } of waiting.splice(0, TRACES_AT_A_TIME)) {
      const plot = figure(name, signs.join(", "), context);
      plots.append(plot.element);
      plot.draw({
        lines: [{ name, colour: COLOURS[signs.length ? 1 : 0], x: iterations, y: trace }],
        bands: [{ left: smoothing.start, right: smoothing.end, name: "smoothing" }],
        x: { title: "iteration", whole: true },
        y: {},
      });
    }
    more.hidden = !waiting.length;
    more.textContent = `Show more of the other ${count(waiting.length)}`;
  }

  addTraces();
  const length = ({ start, end }) => plural(end - start, "iteration");
  const phases = facts(
    `${length(exploration)} of exploration`,
    `${length(smoothing)} of smoothing, shaded`,
  );
  return card("Traces", h("p.facts", phases), plots, h("div.card-body", more));
}
