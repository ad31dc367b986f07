// All runs, with their findings at a glance.

import { setting } from "../address.js";
import { PATIENCE_SECONDS, get, runPath, versionOf } from "../api.js";
import { empty, fill, h, heading, meter, patch } from "../dom.js";
import { badge, badges, merged } from "../findings.js";
import { NONE, ago, count, dateTime, isLive, plural, secondsSince } from "../format.js";
import { filterBox } from "../forms.js";
import { poller } from "../polling.js";
import { table } from "../table.js";

const PAGE = 500;
const REFRESH_SECONDS = 4;
const FINDINGS_KEEP_SECONDS = 15;

const sortedBy = (name, label, show) => ({ name, label, show, numeric: true, descendsFirst: true });

export function runsPage(main, signal) {
  const [contains, order, pages] = [
    setting("filter"),
    setting("sort", "name"),
    setting("pages", "1"),
  ];
  const { notice, every } = poller(signal);
  /** By run: the findings, and when and at which version they were asked for. */
  const glances = new Map();
  let runs = [];
  let place = history.state ?? { scrollY: 0 };

  const columns = [
    {
      label: "Run",
      name: "name",
      show: ({ name }) => h("a.name", { href: `#/${runPath(name)}` }, name),
    },
    { label: "Findings", show: (run) => glanceAt(run)?.show() ?? h("span.muted", "…") },
    sortedBy("steps", "Proposals", (run) =>
      count(run.steps || (run.iterations === null ? 0 : null)),
    ),
    {
      ...sortedBy("iterations", "Iterations", (run) => count(run.iterations)),
      needs: (run) => run.iterations !== null,
    },
    sortedBy("progress", "Of planned", progress),
    sortedBy("reports", "Reports", (run) => count(run.reports)),
    sortedBy("updated_at", "Updated", updated),
  ];
  const list = table("Runs", columns, { order, onSort: () => load(1), rowsAtFirst: place.rows });
  const filter = filterBox("Filter by name", contains, () => load(1));
  const more = h("button", { hidden: true, onclick: () => load(+pages.get() + 1) }, "Load more");
  const [total, nothing] = [h("span.muted"), h("div")];
  const listing = h("section.card.whole", { hidden: true }, list.element);

  const refresh = every(REFRESH_SECONDS, async (turn) => {
    const sort = columns.find(({ name }) => name === order.get().replace(/^-/, ""))?.name ?? "name";
    const query = { sort, order: order.get().startsWith("-") ? "desc" : "asc", limit: PAGE };
    if (contains.get().trim()) query.contains = contains.get().trim();
    const found = await firstPages(+pages.get(), query, turn);
    runs = found.runs.map((run) => ({ ...run, id: run.name }));
    patch(total, runs.length > 0 && plural(runs.length, "run") + (found.next ? " so far" : ""));
    patch(
      nothing,
      !runs.length && (query.contains ? empty("No run has that in its name") : firstSteps()),
    );
    more.hidden = !found.next;
    filter.hidden = !runs.length && !filter.value;
    listing.hidden = !runs.length;
    list.show(runs);
    if (place) scrollTo(0, place.scrollY);
    place = null;
  });

  function load(wanted) {
    pages.set(String(wanted));
    refresh();
  }

  function glanceAt({ name, identity }) {
    return glances.get(name)?.identity === identity ? glances.get(name) : undefined;
  }

  function isDue(run) {
    const { version, at = 0 } = glanceAt(run) ?? {};
    return version !== versionOf(run) && secondsSince(at) > FINDINGS_KEEP_SECONDS;
  }

  // Diagnosing is work for the service, so runs are examined one at a time, and only in view.
  every(0.2, async (turn) => {
    const inView = new Set([...list.body.rows].filter(isInView).map((row) => row.key));
    for (const run of runs.filter((run) => inView.has(run.name) && isDue(run))) {
      glances.set(run.name, {
        identity: run.identity,
        at: Date.now(),
        ...(await examine(run, turn)),
      });
      list.showRow(run.name);
    }
  });

  function keepPlace() {
    history.replaceState({ scrollY, rows: list.body.rows.length }, "");
  }
  for (const type of ["click", "pagehide"]) addEventListener(type, keepPlace, { signal });

  fill(main, heading("Runs", total, filter), notice, listing, more, nothing);
}

async function firstPages(pages, query, signal) {
  const runs = [];
  let next = null;
  do {
    const page = await get("runs", signal, { ...query, ...(next && { after: next }) });
    runs.push(...page.runs);
    next = page.next;
  } while (next && --pages > 0);
  // A run that changes between two requests can be on both pages.
  return { runs: [...new Map(runs.map((run) => [run.name, run])).values()], next };
}

function isInView(row) {
  const { top, bottom } = row.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** One damaged run is no reason for a notice over the whole list. */
async function examine(run, signal) {
  const ask = (path) => get(runPath(run.name) + path, signal, {}, PATIENCE_SECONDS.slow);
  try {
    const [view, diagnostics] = await Promise.all([ask(""), ask("/diagnostics")]);
    const findings = merged(view.findings, diagnostics.findings);
    const show = () => (findings.length ? badges(findings) : badge("fine", "none"));
    return { version: versionOf(run), show };
  } catch (failure) {
    signal.throwIfAborted();
    return { show: () => badge("plain", "not known", failure.message) };
  }
}

function progress(run) {
  const [done, planned, noun] = run.planned_iterations
    ? [run.iterations, run.planned_iterations, "iteration"]
    : [run.steps, run.planned_steps, "proposal"];
  if (!planned) return NONE;
  return h(
    "span.with-meter",
    { title: `of ${plural(planned, noun)}` },
    `${Math.floor((100 * done) / planned)}%`,
    meter(done / planned),
  );
}

function updated({ updated_at: time, reports }) {
  const live = reports > 0 && isLive(time);
  return h(live ? "span.muted.live" : "span.muted", { title: dateTime(time) }, ago(time));
}

const firstSteps = () =>
  empty(
    "No runs yet",
    h("p", "A run appears here as soon as a sampler opens it. To see some now:"),
    h("pre", `gainkeeper demo --url ${new URL(".", location).href.replace(/\/$/, "")}`),
    h(
      "p",
      ["Before a run, ", h("a", { href: "#/check" }, "check its file"), " or "],
      [h("a", { href: "#/explore" }, "compare gains"), "."],
    ),
  );
