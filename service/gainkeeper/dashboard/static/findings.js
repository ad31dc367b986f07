// Findings as lists and as badges.

import { h } from "./dom.js";
import { count } from "./format.js";

const SEVERITIES = ["error", "warning", "info"];
const SHOWN_AT_FIRST = 4;

const gravestFirst = (findings) =>
  findings.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));

/** A run's own findings and its diagnostics, which may both name the same trouble. */
export const merged = (...lists) => [
  ...new Map(lists.flat().map((finding) => [`${finding.code} ${finding.path}`, finding])).values(),
];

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

/** Adds the `section` and `id` of the part that a path names, by id or by its place in the list. */
export function located(findings, run) {
  const idsOf = (section) => Object.keys(run[section] ?? {});
  return findings.map((finding) => {
    const [, section, index, id] = finding.path.match(/^(\w+)(?:\[(\d+)\]|\.(.+))/) ?? [];
    if (id) return Object.hasOwn(run[section] ?? {}, id) ? { ...finding, section, id } : finding;
    // JavaScript moves keys that look like indices to the front, and the order is then lost.
    const ids = idsOf(section);
    return index && !/^\d+$/.test(ids[0]) ? { ...finding, section, id: ids[index] } : finding;
  });
}

function item({ severity, code, path, message, id }) {
  const prose = message.split("`").map((text, i) => (i % 2 ? h("code", text) : text));
  return h(
    "li",
    h("div", badge(severity, code, severity), h("span", { title: path }, id ?? path)),
    h("p", prose),
  );
}

export function findingList(findings, open = false) {
  // One of each code goes first, so that hundreds of one kind cannot bury another.
  const groups = [...Map.groupBy(findings, (finding) => finding.code).values()];
  const mixed = [...groups.map((group) => group[0]), ...groups.flatMap((group) => group.slice(1))];
  const items = gravestFirst(mixed).map(item);
  const rest = items.splice(SHOWN_AT_FIRST);
  const more = h("summary", `${count(rest.length)} more`);
  return [
    h("ul.findings", items),
    rest.length > 0 && h("details", { open }, more, h("ul.findings", rest)),
  ];
}

export function failureCard(failure) {
  const own = { severity: "error", code: failure.name, path: "", message: failure.message };
  return h("section.card.failure", { role: "alert" }, findingList(failure.findings ?? [own], true));
}
