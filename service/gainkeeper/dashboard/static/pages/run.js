// One run: its findings, its parts and their traces, kept up to date while it is live.

import { get, getBlob, poll, runPath } from "../api.js";
import { loadLibrary } from "../bokeh.js";
import { card, download, empty, fill, h, heading } from "../dom.js";
import { badges, failureCard, findingList, located, merged } from "../findings.js";
import { count, dateTime, isLive, plural, secondsSince } from "../format.js";
import { EVENTS } from "../traces.js";
import { ESTIMATES, estimatesCard } from "./run-estimates.js";
import { operatorsCard } from "./run-operators.js";

const REFRESH_SECONDS = 2;
const DIAGNOSE_SECONDS = 10;

export async function runPage(main, signal, name) {
  const path = runPath(name);
  const [notice, findingsBox, eventsBox] = [h("div"), h("div"), h("div")];
  const [facts, live] = [h("p.facts"), h("span.live", { hidden: true }, "live")];
  const tell = (failure) => fill(notice, failure && !signal.aborted && failureCard(failure));
  loadLibrary().catch(tell);
  let run = await get(path, signal);
  let [diagnostics, drawn] = [null, null];
  let [diagnosedAt, changedAt] = [0, 0];

  const context = {
    signal,
    tell,
    async history(section, id) {
      const history = await get(`${path}/history`, signal, { section, id });
      showEvents(eventsBox, history.events);
      return { trace: history[section][id], events: history.events };
    },
  };
  const cards = [
    operatorsCard(context),
    ...Object.keys(ESTIMATES).map((s) => estimatesCard(context, s)),
  ];
  const isBare = () =>
    ["operators", ...Object.keys(ESTIMATES)].every((s) => !Object.keys(run[s]).length);
  const bare = empty(
    "This run is empty",
    h("p", "Resume it with operators or statistics in its configuration."),
  );

  function show() {
    const findings = located(merged(run.findings, diagnostics?.findings ?? []), run);
    const open = findingsBox.querySelector("details")?.open;
    fill(findingsBox, findings.length > 0 && card("Findings", null, findingList(findings, open)));
    const onclick = () => findingsBox.scrollIntoView({ behavior: "smooth" });
    const summary = findings.length
      ? h("button.quiet", { onclick, title: "Go to the findings" }, badges(findings))
      : diagnostics && h("span", "no findings");
    fill(
      facts,
      factsOf(run).map((fact) => h("span", fact)),
      summary,
    );
    bare.hidden = !isBare();
    for (const part of cards) part.show(run, findings);
  }

  /** From the top down, so that the plots in view come first. */
  async function draw() {
    const { revision } = run;
    for (const part of cards) await part.draw();
    drawn = revision;
  }

  async function diagnose() {
    diagnostics = await get(`${path}/diagnostics`, signal);
    diagnosedAt = Date.now();
    show();
  }

  async function refresh() {
    const latest = await get(path, signal);
    if (latest.revision !== run.revision) {
      [run, changedAt] = [latest, Date.now()];
      show();
    }
    live.hidden = !isLive(changedAt);
    if (drawn !== run.revision) await draw();
    const stale = diagnostics?.revision !== run.revision;
    if (stale && secondsSince(diagnosedAt) > DIAGNOSE_SECONDS) await diagnose();
  }

  const save = () =>
    getBlob(`${path}/snapshot`, signal).then((blob) => download(`${name}.json`, blob), tell);
  fill(
    main,
    heading(name, live, h("button", { onclick: save }, "Download snapshot")),
    facts,
    notice,
    cards.map((part) => part.element),
    findingsBox,
    bare,
    eventsBox,
  );
  show();
  await Promise.all([draw(), diagnose()]).catch(tell);
  poll(signal, REFRESH_SECONDS, refresh, tell);
}

function factsOf({ steps, planned_steps: planned, schedule, ...run }) {
  const delay = schedule.auto_optimize_delay - run.delay_count;
  return [
    planned
      ? `${count(steps)} of ${plural(planned, "proposal")}`
      : steps > 0 && plural(steps, "proposal"),
    plural(Object.keys(run.chains).length, "open chain"),
    `revision ${count(run.revision)}`,
    !schedule.auto_optimize && "tuning is off",
    schedule.auto_optimize && delay > 0 && `tuning starts in ${plural(delay, "proposal")}`,
    schedule.tune_until !== null && `tuning ends at ${count(schedule.tune_until)}`,
  ].filter(Boolean);
}

function showEvents(box, events) {
  const items = events
    .toReversed()
    .map(({ kind, time, message }) =>
      h(
        "li",
        h("span.sign", EVENTS[kind]?.sign),
        h("b", kind),
        h("time.muted", dateTime(time)),
        h("span", message),
      ),
    );
  const list = box.querySelector("ul");
  if (list) fill(list, items);
  else fill(box, card("Events", null, h("ul.events", items)));
}
