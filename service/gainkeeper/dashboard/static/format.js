// Numbers, times and gains in words.

export const NONE = "–";
const LIVE_SECONDS = 30;

export const count = (n) => (n == null ? NONE : n.toLocaleString("en"));

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function number(x, digits = 4) {
  if (x == null) return NONE;
  const rounded = Number(x.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e6);
  return plain ? String(rounded) : rounded.toExponential().replace("+", "");
}

export const share = (x) => (Number.isFinite(x) ? x.toFixed(3) : NONE);

/** The first few numbers of an array of any shape. */
export function numbers(array, most = 6) {
  const flat = [array].flat(Infinity);
  const shown = flat.slice(0, most).map((x) => number(x));
  return shown.join(", ") + (flat.length > most ? `, … (${count(flat.length)})` : "");
}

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

export function ago(time) {
  const seconds = secondsSince(time);
  const units = Object.entries({ day: 86400, hour: 3600, minute: 60 });
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? [];
  return unit ? `${plural(Math.floor(seconds / length), unit)} ago` : "just now";
}
