// Numbers, times and gains in words.

export const NONE = "–";
const LIVE_SECONDS = 30;
const COUNTS = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const MOST_DIGITS = 15;

export const count = (n) => (n == null ? NONE : COUNTS.format(n));

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const outOf = (done, planned, noun) =>
  planned ? `${count(done)} of ${plural(planned, noun)}` : plural(done, noun);

const exponentOf = (x) => Math.floor(Math.log10(Math.abs(x)));

/** With `digits` significant digits, or more where a zero would stand for another digit. */
export function number(x, digits = 4) {
  if (!Number.isFinite(x)) return NONE;
  const exponent = x === 0 ? 0 : exponentOf(x);
  if (exponent < -4 || exponent > 8) {
    return Number(x.toPrecision(digits)).toExponential().replace("+", "");
  }
  return String(Number(x.toPrecision(Math.max(digits, exponent + 1))));
}

/** With enough digits to show a change of this size. */
export function resolved(x, change, fewest = 4) {
  const needed = x && change ? exponentOf(x) - exponentOf(change) + 1 : 0;
  return number(x, Math.min(Math.max(fewest, needed), MOST_DIGITS));
}

/** An estimate, such as a log-likelihood, can be large and change by little. */
export const estimate = (x) => resolved(x, 0.01, 6);

export const share = (x) => (Number.isFinite(x) ? x.toFixed(3) : NONE);

function factor(log10) {
  if (log10 < 6) return Number((10 ** log10).toPrecision(2)).toLocaleString("en");
  return log10 < 300 ? `1e${Math.round(log10)}` : "1e300+";
}

export function reach(span) {
  if (!span) return NONE;
  return `÷${factor(span.log10_down)} to ×${factor(span.log10_up)}`;
}

export const gainName = (gain) =>
  gain.kind === "power" ? String(gain.exponent) : gain.kind.replace("_", " ");

export const dateTime = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const secondsSince = (time) => (Date.now() - new Date(time)) / 1000;

export const isLive = (changedAt) => secondsSince(changedAt) < LIVE_SECONDS;

export function duration(seconds) {
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["second", 1];
  return plural(Math.max(1, Math.round(seconds / length)), unit);
}

export const ago = (time) =>
  secondsSince(time) < 120 ? "just now" : `${duration(secondsSince(time))} ago`;
