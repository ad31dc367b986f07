// Calls to the public API. Paths are relative, so the dashboard also works behind a path prefix.

export const PATIENCE_SECONDS = { quick: 10, slow: 120, upload: 900 };

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/** The request is wrong, and the findings say how. */
export class Refusal extends Error {
  constructor(findings) {
    super(findings[0].message);
    this.findings = findings;
  }
}

/** The same request may succeed later. */
export class Outage extends Error {}

async function send(path, { signal, ...request }, seconds) {
  const headers = { ...request.headers };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const deadline = AbortSignal.timeout(1000 * seconds);
  let response, text;
  try {
    const until = AbortSignal.any([signal, deadline]);
    response = await fetch(`v1/${path}`, { ...request, headers, signal: until });
    text = await response.text();
  } catch {
    signal.throwIfAborted();
    const wait = deadline.aborted ? ` within ${seconds} seconds` : "";
    throw new Outage(`The service did not respond${wait}. Check that it is running.`);
  }
  signal.throwIfAborted();
  if (response.ok) return text;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  if (response.headers.get("Content-Type") !== "application/problem+json") {
    throw new Outage(`Something other than Gainkeeper responded with HTTP ${response.status}.`);
  }
  const { findings } = JSON.parse(text);
  throw response.status >= 500 ? new Outage(findings[0].message) : new Refusal(findings);
}

export const getText = (path, signal, query = {}, seconds = PATIENCE_SECONDS.quick) =>
  send(`${path}?${new URLSearchParams(query)}`, { signal }, seconds);

export const get = async (...request) => parse(await getText(...request));

export async function post(path, signal, data) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(data), signal };
  return parse(await send(path, request, PATIENCE_SECONDS.slow));
}

export const upload = async (path, signal, form) =>
  parse(await send(path, { method: "POST", body: form, signal }, PATIENCE_SECONDS.upload));

export const runPath = (name) => `runs/${encodeURIComponent(name)}`;

export const versionOf = (run) => `${run.identity} ${run.revision}`;

// JavaScript sorts keys such as "2" and "1", but findings name parts by their place. So such keys
// get a first character that no id can have, and `entriesOf` and `stringify` take it off.
const parse = (text) => JSON.parse(text.replace(/([{,]")(\d+":)/g, "$1\\u0000$2"));

export const stringify = (data) => JSON.stringify(data, null, 2).replaceAll(' "\\u0000', ' "');

/** The ids and values of a response's object, in the service's order. */
export const entriesOf = (byId = {}) =>
  Object.entries(byId).map(([key, value]) => [key.replace("\0", ""), value]);

export const rowsOf = (parts) => entriesOf(parts).map(([id, part]) => ({ ...part, id }));

export function unpacked({ float64 }) {
  const text = atob(float64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Float64Array(bytes.buffer);
}
