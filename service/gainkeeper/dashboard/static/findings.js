// Findings as lists and as badges.

import { entriesOf } from "./api.js";
import { card, h } from "./dom.js";
import { count } from "./format.js";

const SEVERITIES = ["error", "warning", "info"];
const SECTIONS = ["operators", "statistics", "regressions", "covariances"];
const SHOWN_AT_FIRST = 4;
const ROWS_IN_SIGHT = 8;

const gravestFirst = (findings) =>
  findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));

const keyOf = ({ code, path, line }) => `${code} ${path} ${line}`;

export const isTrouble = ({ severity }) => severity !== "info";

/** A run's own findings and its diagnostics, which may both name the same trouble. */
export function merged(earlier, later) {
  const repeated = new Set(later.map(keyOf));
  return [...earlier.filter((finding) => !repeated.has(keyOf(finding))), ...later];
}

export const badge = (kind, text, title = "") => h(`span.badge.${kind}`, { title }, text);

/** One badge per code. */
export function badges(findings) {
  const groups = Map.groupBy(gravestFirst(findings), (finding) => finding.code);
  return h(
    "span.badges",
    [...groups].map(([code, [first, ...others]]) =>
      badge(first.severity, others.length ? `${code} ×${others.length + 1}` : code, first.message),
    ),
  );
}

/** Adds the `section` and `id` of the part that a path begins with, by its id or its place. */
export function located(findings, run) {
  const parts = new Map();
  for (const section of SECTIONS) {
    for (const [place, [id]] of entriesOf(run[section]).entries()) {
      parts.set(`${section}[${place}]`, { section, id }).set(`${section}.${id}`, { section, id });
    }
  }
  function partAt(path) {
    const parent = path.replace(/[.[][^.[]*$/, "");
    return parts.get(path) ?? (parent === path ? {} : partAt(parent));
  }
  return findings.map((finding) => ({ ...finding, ...partAt(finding.path) }));
}

/** In a table that scrolls, trouble would else be out of sight. */
export function troubleFirst(parts, findingsOf) {
  const inTrouble = (part) => findingsOf(part).some(isTrouble);
  return parts.length > ROWS_IN_SIGHT
    ? parts.toSorted((a, b) => inTrouble(b) - inTrouble(a))
    : parts;
}

/** Gives the findings of a part, by its id. */
export function findingsByPart(findings, section) {
  const byId = new Map();
  for (const finding of findings) {
    const named = section === "operators" && finding.operators;
    for (const id of named || (finding.section === section ? [finding.id] : [])) {
      byId.set(id, [...(byId.get(id) ?? []), finding]);
    }
  }
  return ({ id }) => byId.get(id) ?? [];
}

export const prose = (message) =>
  message.split("`").map((text, i) => (i % 2 ? h("code", text) : text));

function item(finding) {
  const { severity, code, path, line, message, id } = finding;
  return h(
    "li",
    { key: keyOf(finding) },
    h("div", badge(severity, code, severity), h("span", id ?? (!line && path))),
    h("p", prose(message)),
  );
}

export function findingList(findings, most = SHOWN_AT_FIRST) {
  // One of each code goes first, so that hundreds of one kind cannot bury another.
  const groups = [...Map.groupBy(findings, (finding) => finding.code).values()];
  const mixed = [...groups.map((group) => group[0]), ...groups.flatMap((group) => group.slice(1))];
  const items = gravestFirst(mixed).map(item);
  const rest = items.splice(most);
  const more = h("summary", `${count(rest.length)} more`);
  return [
    items.length > 0 && h("ul.findings", items),
    rest.length > 0 && h("details", more, h("ul.findings", rest)),
  ];
}

export const findingsCard = (findings, most) =>
  findings.length > 0 && card("Findings", null, findingList(findings, most));
