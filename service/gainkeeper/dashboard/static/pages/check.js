// Checks a dropped configuration or BEAST analysis. Nothing is stored.

import { Refusal, post } from "../api.js";
import { card, download, field, fill, filterBox, h, heading, select } from "../dom.js";
import { badge, failureCard, findingList, located } from "../findings.js";
import { plural } from "../format.js";
import { matching, operatorColumns as columns, operatorName, rowsOf } from "../operators.js";
import { table } from "../table.js";
import { ESTIMATES } from "./run-estimates.js";

const VERSIONS = [
  ["", "As the file suggests"],
  ["2.6", "2.6"],
  ["2.7", "2.7"],
  ["2.8.0-rc2", "2.8.0-rc2 (an early 3)"],
  ["3", "3"],
];

const isState = (file) => /\.state$/i.test(file.name);
const isXml = (file) => /\.xml$/i.test(file.name);

/** Sending such a file would fail just as if the service were down. */
async function requireReadable(file) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(`${file.name} has changed or cannot be read. Drop it again.`);
  }
}

export function checkPage(main, signal) {
  const picker = h("input", { type: "file", multiple: true, onchange: () => take(picker.files) });
  const version = select(VERSIONS, { onchange: check });
  const variables = h("input", { placeholder: "chainLength=1000000,clock=0.01", onchange: check });
  const forBeast = h(
    "div.row",
    { hidden: true },
    field("BEAST version", version),
    field("Values for $(name)", variables),
  );
  const result = h("div", { ariaLive: "polite" });
  let [file, state] = [null, null];
  let checking = new AbortController();

  function take([...files]) {
    if (!files.length) return;
    const principal = files.find(isXml) ?? files.find((given) => !isState(given));
    // A state file may follow its analysis, but never outlives it.
    [file, state] = [principal ?? file, files.find(isState)];
    picker.value = "";
    check();
  }

  async function check() {
    checking.abort();
    checking = new AbortController();
    const until = AbortSignal.any([signal, checking.signal]);
    forBeast.hidden = !file || !isXml(file);
    if (!file || (state && !isXml(file))) {
      return void fill(result, verdict(state.name, "plain", "Drop its BEAST XML together with it"));
    }
    const files = [file, state].filter(Boolean);
    const names = files.map(({ name }) => name).join(" + ");
    fill(result, verdict(names, "plain", "Checking…"));
    try {
      await Promise.all(files.map(requireReadable));
      const view = await (isXml(file) ? analyse(until) : post("validate", until, file));
      fill(result, report(names, view));
    } catch (failure) {
      if (until.aborted) return;
      const errors = failure instanceof Refusal ? failure.findings.length : 1;
      fill(result, verdict(names, "error", plural(errors, "error")), failureCard(failure));
    }
  }

  function analyse(until) {
    const form = new FormData();
    const fields = { xml: file, state, variables: variables.value, beast_version: version.value };
    for (const [name, value] of Object.entries(fields)) if (value) form.set(name, value);
    return post("beast/analyses", until, form);
  }

  for (const type of ["dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      event.preventDefault();
      main.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files);
    };
    addEventListener(type, listener, { signal });
  }

  const drop = h(
    "label.drop",
    picker,
    h("h2", "Drop a BEAST XML or a JSON configuration"),
    h("span.muted", "or click to choose one. Add the analysis's .state file to check a resume."),
  );
  fill(
    main,
    heading("Check"),
    h("p.lead", "Find out whether a run can tune before you submit it. Nothing is stored."),
    h("section.card", h("div.card-body.stack", drop, forBeast)),
    result,
  );
}

const verdict = (names, kind, text, ...tools) =>
  h(
    "section.card",
    h("div.card-body.verdict", h("h2", names), h("span", badge(kind, text)), tools),
  );

function saver(label, name, data) {
  const onclick = () => download(name, new Blob([JSON.stringify(data, null, 2)]));
  return data && h("button", { onclick }, label);
}

function report(names, view) {
  const findings = located(view.findings, view);
  const warnings = findings.filter(({ severity }) => severity === "warning").length;
  const operators = rowsOf(view.operators);
  const list = table([
    { label: "Operator", key: (o) => o.id, show: operatorName },
    columns.value(view.snapshot ? "Start in the XML" : "Start"),
    columns.probability,
    columns.target,
    columns.exponent,
    columns.source,
    ...(operators.some((o) => o.reach) ? [columns.reach] : []),
  ]);
  const filter = filterBox("Filter operators", () => list.show(matching(operators, filter.value)));
  list.show(operators);
  const release = view.beast_version ? ` under BEAST ${view.beast_version}` : "";
  return [
    verdict(
      names,
      warnings ? "warning" : "fine",
      `No errors, ${plural(warnings, "warning")}${release}`,
      saver("Download configuration", "config.json", view.config),
      saver("Download snapshot", "snapshot.json", view.snapshot),
    ),
    findings.length > 0 && card("Findings", null, findingList(findings)),
    operators.length > 0 && card("Operators", filter, list.element),
    Object.entries(ESTIMATES).map(([section, { title }]) => {
      const ids = Object.keys(view[section]);
      return ids.length > 0 && card(title, null, h("p.card-body", ids.join(", ")));
    }),
  ];
}
