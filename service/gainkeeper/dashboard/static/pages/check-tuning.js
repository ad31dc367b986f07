// A checked configuration or BEAST analysis, and what BEAST has written of its run.

import { rowsOf } from "../api.js";
import { card, facts, h } from "../dom.js";
import { essColumn } from "../ess.js";
import { badge, findingsByPart, troubleFirst } from "../findings.js";
import { NONE, count, plural, share } from "../format.js";
import { operatorColumns as columns } from "../operators.js";
import { column, nameColumn, table } from "../table.js";
import { ESTIMATES } from "./run-estimates.js";

export function tuningInWords({ checked, beast_version: version, stored, trace }) {
  if (checked === "configuration") return "A configuration";
  const output = [stored && "state file", trace && "trace log"].filter(Boolean).join(" and ");
  if (checked === "beast_output") return `A BEAST run's ${output}, without its analysis`;
  return `An analysis under BEAST ${version}, ${output ? `with its ${output}` : "from its start"}`;
}

export function tuningCards(result, findings) {
  const findingsOf = findingsByPart(findings, "operators");
  return [
    result.trace && traceCard(result.trace),
    (result.stored ? storedCard : plannedCard)(result, findingsOf),
    Object.entries(ESTIMATES).map(([section, { title }]) => {
      const ids = rowsOf(result[section]).map(({ id }) => id);
      return ids.length > 0 && card(title, null, h("p.card-body", ids.join(", ")));
    }),
  ];
}

function operatorsCard(title, operators, findingsOf, others) {
  const state = columns.state(findingsOf, () => badge("plain", "no findings"));
  const list = table("Operators", [columns.name, state, ...others]);
  list.show(troubleFirst(operators, findingsOf));
  return operators.length > 0 && card(title, list.filter, list.element);
}

const plannedCard = ({ operators }, findingsOf) =>
  operatorsCard("Operators", rowsOf(operators), findingsOf, [
    columns.value("Start"),
    columns.probability,
    columns.target,
    columns.exponent,
    columns.source,
    columns.reach,
  ]);

/** A state file also has the operators inside other operators, which no schedule picks. */
function storedCard({ stored, operators }, findingsOf) {
  const declared = new Map(rowsOf(operators).map((operator) => [operator.id, operator]));
  const ifDeclared = (shown) => ({
    ...shown,
    needs: ({ gain }) => gain,
    key: (operator) => (operator.gain ? shown.key(operator) : null),
    show: (operator) => (operator.gain ? shown.show(operator) : NONE),
  });
  const failed = (operator) => operator.failed / operator.proposals;
  const rows = stored.map((operator) => ({ ...declared.get(operator.id), ...operator }));
  return operatorsCard("Operators in the state file", rows, findingsOf, [
    columns.value("Tuning"),
    columns.accepted,
    columns.rejected,
    column("Failed", failed, share, "The share of proposals that failed inside the operator."),
    columns.acceptance,
    ...[columns.target, columns.exponent].map(ifDeclared),
  ]);
}

function traceCard({ rows, last_sample: last, slowest }) {
  const list = table("Columns", [
    nameColumn("Column"),
    essColumn,
    {
      label: "Moved by",
      needs: ({ operators }) => operators.length,
      show: ({ operators }) => h("span.wrapping", operators.join(", ") || NONE),
    },
  ]).show(slowest.map((logged) => ({ ...logged, id: logged.name })));
  const summary = h("p.facts", facts(plural(rows, "row"), `up to step ${count(last)}`));
  return card("Slowest columns of the trace log", summary, list.element);
}
