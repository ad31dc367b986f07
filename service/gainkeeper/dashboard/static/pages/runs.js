// All runs, with their findings at a glance.

import { get, poll, runPath } from "../api.js";
import { empty, fill, filterBox, h, heading, meter } from "../dom.js";
import { badge, badges, failureCard, merged } from "../findings.js";
import { NONE, ago, count, dateTime, isLive, plural, secondsSince } from "../format.js";
import { column, table } from "../table.js";

const PAGE = 500;
const REFRESH_SECONDS = 4;
const FINDINGS_KEEP_SECONDS = 15;

export async function runsPage(main, signal) {
  const glances = new Glances(signal);
  const list = table([
    {
      label: "Run",
      key: (run) => run.name,
      show: (run) => h("a.name", { href: `#/${runPath(run.name)}`, ariaLabel: run.name }, run.name),
    },
    { label: "Findings", show: (run) => glances.of(run) },
    column("Proposals", (run) => run.steps, count),
    {
      ...column("Of planned", (run) => run.planned_steps && run.steps / run.planned_steps),
      show: progress,
    },
    column("Reports", (run) => run.reports, count),
    { ...column("Updated", (run) => Date.parse(run.updated_at)), show: updated },
  ]);
  const filter = filterBox("Filter by name", () => load(1));
  const [total, notice, content] = [h("span.muted"), h("div"), h("div")];
  const more = h("button", { onclick: () => load(pages + 1) }, "Load more");
  const listing = h("section.card", list.element);
  const tell = (failure) => fill(notice, failure && failureCard(failure));
  let pages = 1;
  let latestRefresh = 0;

  async function refresh() {
    const [turn, contains] = [++latestRefresh, filter.value.trim()];
    const { runs, next } = await firstPages(pages, contains, signal);
    if (turn !== latestRefresh) return;
    fill(total, runs.length > 0 && plural(runs.length, "run") + (next ? " so far" : ""));
    more.hidden = !next;
    filter.hidden = !runs.length && !filter.value;
    list.show(runs);
    if (!runs.length) fill(content, contains ? empty("No run has that in its name") : firstSteps);
    else if (!listing.isConnected) fill(content, listing, more);
  }

  function load(wanted) {
    pages = wanted;
    refresh().then(tell, tell);
  }

  fill(main, heading("Runs", total, filter), notice, content);
  await refresh();
  poll(signal, REFRESH_SECONDS, refresh, tell);
}

async function firstPages(pages, contains, signal) {
  const runs = [];
  let next = null;
  do {
    const query = { limit: PAGE, ...(contains && { contains }), ...(next && { after: next }) };
    const page = await get("runs", signal, query);
    runs.push(...page.runs);
    next = page.next;
  } while (next && --pages);
  return { runs, next };
}

function progress({ steps, planned_steps: planned }) {
  if (!planned) return NONE;
  return h(
    "span.with-meter",
    { title: `of ${count(planned)}` },
    `${Math.floor((100 * steps) / planned)}%`,
    meter(steps / planned),
  );
}

function updated({ updated_at: time, reports }) {
  const live = reports > 0 && isLive(time);
  return h(live ? "span.live" : "span.muted", { title: dateTime(time) }, ago(time));
}

const firstSteps = empty(
  "No runs yet",
  h("p", "A run appears here as soon as a sampler opens it. To see three right away:"),
  h("pre", `gainkeeper demo --url ${new URL(".", location).href.replace(/\/$/, "")}`),
  h(
    "p",
    ["Before a run, ", h("a", { href: "#/check" }, "check its file"), " or "],
    [h("a", { href: "#/explore" }, "compare gains"), "."],
  ),
);

/** Diagnosing is work for the service, so runs are examined one at a time, and only in view. */
class Glances {
  #known = new Map();
  #waiting = new WeakMap();
  #queue = Promise.resolve();
  #observer = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      this.#observer.unobserve(target);
      this.#queue = this.#queue.then(() => this.#examine(this.#waiting.get(target)));
    }
  });

  constructor(signal) {
    this.signal = signal;
    signal.addEventListener("abort", () => this.#observer.disconnect());
  }

  of({ name, updated_at: version }) {
    if (!this.#known.has(name)) this.#known.set(name, { name, cell: h("span.muted", "…"), at: 0 });
    const glance = this.#known.get(name);
    if (glance.version !== version && secondsSince(glance.at) > FINDINGS_KEEP_SECONDS) {
      Object.assign(glance, { version, at: Date.now() });
      this.#waiting.set(glance.cell, glance);
      this.#observer.observe(glance.cell);
    }
    return glance.cell;
  }

  async #examine(glance) {
    const path = runPath(glance.name);
    try {
      const answers = await Promise.all(
        [path, `${path}/diagnostics`].map((p) => get(p, this.signal)),
      );
      const findings = merged(...answers.map((answer) => answer.findings));
      fill(glance.cell, findings.length ? badges(findings) : badge("fine", "none"));
    } catch (failure) {
      glance.version = null;
      fill(glance.cell, h("span", { title: failure.message }, NONE));
    }
  }
}
