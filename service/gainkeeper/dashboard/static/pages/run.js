// One run: its findings, its parts and their traces, kept up to date while it is live.

import { PATIENCE_SECONDS, Refusal, get, getText, rowsOf, runPath, versionOf } from "../api.js";
import { card, download, empty, facts, fill, h, heading, patch } from "../dom.js";
import { badges, findingsCard, located, merged, prose } from "../findings.js";
import { count, dateTime, isLive, outOf, plural, secondsSince } from "../format.js";
import { loadLibrary } from "../plots/bokeh.js";
import { poller } from "../polling.js";
import { EVENTS } from "../traces.js";
import { arraysCard } from "./run-arrays.js";
import { ownCovariancesCard } from "./run-covariances.js";
import { ESTIMATES, estimatesCard } from "./run-estimates.js";
import { operatorsCard } from "./run-operators.js";
import { mixingCard, weightsCard } from "./run-weights.js";

const REFRESH_SECONDS = 2;
const DIAGNOSE_SECONDS = 10;
const LOOK_SECONDS = 0.25;

/**
 * A card has an `element`, `show(run, findings)` for what the run's view holds, and may have
 * `draw(history)` for its plots. It calls `redraw` when the user asks for other plots.
 */
export function runPage(main, signal, name) {
  const path = runPath(name);
  const { notice, every } = poller(signal);
  const [summary, findingsBox, bareBox, eventsBox] = [h("p.facts"), h("div"), h("div"), h("div")];
  const live = h("span.live", { hidden: true }, "live");
  let [run, diagnostics, listed, drawn] = [null, null, null, null];
  let [diagnosedAt, changedAt] = [0, 0];
  let histories = new Map();

  const context = { signal, subject: name, redraw: () => ((drawn = null), draw()) };
  const operators = operatorsCard(context);
  const cards = [
    operators,
    weightsCard(context, operators.colourOf),
    mixingCard(),
    arraysCard(context),
    ownCovariancesCard(context),
    ...Object.keys(ESTIMATES).map((section) => estimatesCard(context, section)),
  ];

  function show() {
    const findings = located(merged(run.findings, diagnostics?.findings ?? []), run);
    const onclick = () => findingsBox.scrollIntoView({ behavior: "smooth" });
    patch(
      summary,
      facts(factsOf(run)),
      findings.length
        ? h("button.quiet", { onclick, title: "Go to the findings" }, badges(findings))
        : diagnostics && h("span", "no findings"),
    );
    // There can be thousands, and they change far less often than the run.
    const text = JSON.stringify(findings);
    if (text !== listed) patch(findingsBox, findingsCard(findings));
    listed = text;
    for (const part of cards) part.show(run, findings);
    const advice = h("p", "Resume it with operators or statistics in its configuration.");
    const isBare = cards.every(({ element }) => element.hidden);
    patch(bareBox, isBare && empty("This run is empty", advice));
    content.hidden = saver.hidden = false;
  }

  every(REFRESH_SECONDS, async (turn) => {
    const latest = await get(path, turn).catch((failure) => {
      if (failure instanceof Refusal) [run, content.hidden, saver.hidden] = [null, true, true];
      throw failure;
    });
    const before = run;
    run = latest;
    if (before?.identity !== run.identity) {
      [diagnostics, diagnosedAt, changedAt, histories] = [null, 0, 0, new Map()];
      show();
      diagnose();
      context.redraw();
    } else if (before.revision !== run.revision) {
      [changedAt, histories] = [Date.now(), new Map()];
      show();
    }
    live.hidden = !isLive(changedAt);
  });

  const diagnose = every(LOOK_SECONDS, async (turn) => {
    const isFresh = diagnostics?.revision >= run?.revision;
    if (!run || isFresh || secondsSince(diagnosedAt) < DIAGNOSE_SECONDS) return;
    diagnostics = await get(`${path}/diagnostics`, turn, {}, PATIENCE_SECONDS.slow);
    diagnosedAt = Date.now();
    if (run) show();
  });

  const draw = every(LOOK_SECONDS, async (turn) => {
    const library = loadLibrary();
    if (!run || drawn === versionOf(run)) return library;
    const [version, known] = [versionOf(run), histories];
    async function ask(query) {
      const key = JSON.stringify(query);
      const request = () => get(`${path}/history`, turn, query, PATIENCE_SECONDS.slow);
      const [response] = await Promise.all([known.get(key) ?? request(), library]);
      turn.throwIfAborted();
      known.set(key, response);
      return response;
    }
    const history = {
      /** Every response has the events and the weights. */
      any: async () => known.values().next().value ?? ask({ points: 2 }),
      async of(section, id) {
        const { events, [section]: traces } = await ask({ section, id });
        return { trace: rowsOf(traces)[0], events };
      },
    };
    for (const part of cards) if (!part.element.hidden) await part.draw?.(history);
    patch(eventsBox, eventsCard((await history.any()).events));
    drawn = version;
  });

  let wantsSnapshot = false;
  const save = every(null, async (turn) => {
    if (!wantsSnapshot || !run) return;
    download(`${name}.json`, await getText(`${path}/snapshot`, turn, {}, PATIENCE_SECONDS.slow));
    wantsSnapshot = false;
  });
  const onclick = () => ((wantsSnapshot = true), save());
  const saver = h("button", { hidden: true, onclick }, "Download snapshot");

  const parts = cards.map((part) => part.element);
  const content = h("div", { hidden: true }, summary, parts, findingsBox, bareBox, eventsBox);
  fill(main, heading(name, live, saver), notice, content);
}

function factsOf({ steps, planned_steps: planned, schedule, ...run }) {
  const delay = schedule.auto_optimize_delay - run.delay_count;
  const chains = Object.keys(run.chains).length;
  return [
    run.iterations !== null && outOf(run.iterations, run.planned_iterations, "iteration"),
    Object.keys(run.operators).length > 0 && outOf(steps, planned, "proposal"),
    chains > 0 && plural(chains, "open chain"),
    `revision ${count(run.revision)}`,
    !schedule.auto_optimize && "tuning is off",
    schedule.auto_optimize && delay > 0 && `tuning starts in ${plural(delay, "proposal")}`,
    schedule.tune_until !== null && `tuning ends at ${count(schedule.tune_until)}`,
  ];
}

function eventsCard(events) {
  const items = events
    .toReversed()
    .map(({ kind, revision, time, message }) =>
      h(
        "li",
        { key: revision },
        h("span.sign", { ariaHidden: "true" }, EVENTS[kind].sign),
        h("time.muted", dateTime(time)),
        h("span", EVENTS[kind].sentence, " ", prose(message)),
      ),
    );
  return card("Events", null, h("ul.events", { tabIndex: 0, ariaLabel: "Events" }, items));
}
