// Checks dropped files as `gainkeeper check` does. Nothing is stored.

import { Refusal, stringify, upload } from "../api.js";
import { download, fill, h, heading, patch } from "../dom.js";
import { badge, findingsCard, located } from "../findings.js";
import { plural } from "../format.js";
import { field, reworded, select, showAtFields } from "../forms.js";
import { loadLibrary } from "../plots/bokeh.js";
import { poller } from "../polling.js";
import { fitCards, fitInWords } from "./check-fit.js";
import { tuningCards, tuningInWords } from "./check-tuning.js";
import { tryToken } from "./sign-in.js";

const VERSIONS = [
  ["", "As the file suggests"],
  ["2.6", "2.6"],
  ["2.7", "2.7"],
  ["2.8.0-rc2", "2.8.0-rc2 (an early 3)"],
  ["3", "3"],
];
const DOWNLOADS = { config: "Download configuration", snapshot: "Download snapshot" };
const FINDINGS_AT_FIRST = 8;
const LEAD = "Check an analysis before it runs, or a run or fit that has ended. Nothing is stored.";

export function checkPage(main, signal) {
  const { notice, every } = poller(signal);
  const controls = {
    beast_version: select(VERSIONS, "", { name: "beast_version" }),
    variables: h("input", { name: "variables", placeholder: "chainLength=1000000,clock=0.01" }),
    exploration: h("input", { name: "exploration", inputMode: "numeric" }),
  };
  const form = h(
    "div.row",
    { onchange: () => check() },
    field("BEAST version", controls.beast_version),
    field("Values for $(name)", controls.variables),
    field("Iterations before smoothing", controls.exploration),
  );
  const picker = h("input", { type: "file", multiple: true, onchange: () => take(picker.files) });
  const [fileList, verdict, details] = [h("div.files"), h("div", { role: "status" }), h("div")];
  let [files, result, wantedDownload] = [[], null, null];

  /** A file takes the place of an earlier one of its name. */
  function take([...given]) {
    const isKept = (file) => !given.some(({ name }) => name === file.name);
    picker.value = "";
    setFiles([...files.filter(isKept), ...given]);
  }

  function setFiles(given) {
    files = given;
    if (!files.length) for (const control of Object.values(controls)) control.value = "";
    offer([]);
    showFiles([]);
    showAtFields(form, []);
    patch(verdict, files.length > 0 && verdictCard("Checking…"));
    fill(details);
    check();
  }

  function showFiles(known) {
    const remove = (label, kept, ariaLabel = null) =>
      h("button.quiet", { ariaLabel, onclick: () => (setFiles(kept), picker.focus()) }, label);
    function chip(file) {
      const { description, used } = known.find(({ name }) => name === file.name) ?? {};
      return h(
        "span.file",
        h("span", h("b", file.name), description && h("span.muted", ` ${description}`)),
        used === false && badge("warning", "not used"),
        remove(
          "×",
          files.filter((other) => other !== file),
          `Remove ${file.name}`,
        ),
      );
    }
    patch(fileList, files.map(chip), files.length > 1 && remove("Remove all", []));
  }

  /** A field that holds something stays, as it may be the cause of a refusal. */
  function offer(names) {
    for (const [name, control] of Object.entries(controls)) {
      control.parentElement.hidden = !names.includes(name) && !control.value;
    }
  }

  /** A click that ends the editing of a field comes while that change is still being checked. */
  function save(key) {
    wantedDownload = result ? null : key;
    if (result?.[key]) download(`${key}.json`, stringify(result[key]));
  }

  const check = every(null, async (turn) => {
    result = null;
    if (!files.length) return tryToken(turn);
    verdict.ariaBusy = details.ariaBusy = "true";
    try {
      const response = await upload("checks", turn, await formOf(files, controls));
      if (response.checked === "saem_fit") await loadLibrary();
      turn.throwIfAborted();
      show((result = response), turn);
      save(wantedDownload);
    } catch (failure) {
      if (!(failure instanceof Refusal)) throw failure;
      refuse(failure.findings);
    }
    verdict.ariaBusy = details.ariaBusy = "false";
  });

  function show(response, turn) {
    const isFit = response.checked === "saem_fit";
    const findings = reworded(form, located(response.findings, response));
    const warnings = findings.filter(({ severity }) => severity === "warning").length;
    const savers = Object.entries(DOWNLOADS).map(
      ([key, label]) => response[key] && h("button", { key, onclick: () => save(key) }, label),
    );
    const tally = badge(warnings ? "warning" : "fine", `No errors, ${plural(warnings, "warning")}`);
    const subject = response.files.find(({ used }) => used).name;
    offer(response.checked === "beast_analysis" ? ["beast_version", "variables"] : []);
    showFiles(response.files);
    showAtFields(form, []);
    patch(verdict, verdictCard((isFit ? fitInWords : tuningInWords)(response), tally, savers));
    fill(
      details,
      findingsCard(findings, FINDINGS_AT_FIRST),
      isFit ? fitCards(response, { signal: turn, subject }) : tuningCards(response, findings),
    );
  }

  function refuse(findings) {
    const isNamed = (name) =>
      findings.some((f) => f.path === name || f.message.includes(`\`${name}\``));
    const isOffered = (name) => !controls[name].parentElement.hidden;
    offer(Object.keys(controls).filter((name) => isNamed(name) || isOffered(name)));
    wantedDownload = null;
    patch(
      verdict,
      verdictCard("The check did not pass", badge("error", plural(findings.length, "error"))),
    );
    fill(details, findingsCard(showAtFields(form, findings), FINDINGS_AT_FIRST));
  }

  for (const type of ["dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      main.classList.toggle("dragging", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files);
    };
    addEventListener(type, listener, { signal });
  }

  const drop = h(
    "label.drop",
    picker,
    h("b", "Drop files here, or click to choose them"),
    h(
      "span.muted",
      "A BEAST analysis with its .state and .log files, a JSON configuration, or a SAEM fit's ",
      "trace from saemix, nlmixr2, Monolix or NONMEM",
    ),
  );
  offer([]);
  const inputs = h("section.card", h("div.card-body.stack", drop, fileList, form));
  fill(main, heading("Check"), h("p.lead", LEAD), inputs, notice, verdict, details);
}

async function formOf(files, controls) {
  const form = new FormData();
  for (const file of files) {
    // Sending such a file would fail just as if the service were down.
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        const message = `${file.name} has changed or cannot be read. Drop it again.`;
        throw new Refusal([{ severity: "error", code: "unreadable_file", path: "", message }]);
      });
    form.append("files", file);
  }
  for (const [name, { value }] of Object.entries(controls)) if (value) form.set(name, value);
  return form;
}

const verdictCard = (title, tally, tools) =>
  h("section.card", h("div.card-body.verdict", h("div", h("h2", title), tally), tools));
