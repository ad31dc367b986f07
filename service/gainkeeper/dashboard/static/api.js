// Calls to the public API. Paths are relative, so the dashboard also works behind a path prefix.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

export class Refusal extends Error {
  constructor(findings) {
    super(findings[0].message);
    this.findings = findings;
  }
}

function unavailable(reason) {
  const message = `${reason} Check that the service is running.`;
  return new Refusal([{ severity: "error", code: "unavailable", path: "", message }]);
}

async function send(path, request) {
  const headers = { ...request.headers };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const response = await fetch(`v1/${path}`, { ...request, headers }).catch(() => {
    request.signal.throwIfAborted();
    throw unavailable("No answer came.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  if (response.headers.get("Content-Type") !== "application/problem+json") {
    throw unavailable(`Something other than Gainkeeper answered with HTTP ${response.status}.`);
  }
  throw new Refusal((await response.json()).findings);
}

export async function get(path, signal, query = {}) {
  return (await send(`${path}?${new URLSearchParams(query)}`, { signal })).json();
}

export async function getBlob(path, signal) {
  return (await send(path, { signal })).blob();
}

/** `body` is a form, a file that holds JSON, or data. */
export async function post(path, signal, body) {
  const headers = body instanceof FormData ? {} : { "Content-Type": "application/json" };
  if (!(body instanceof FormData || body instanceof Blob)) body = JSON.stringify(body);
  return (await send(path, { method: "POST", headers, body, signal })).json();
}

export const runPath = (name) => `runs/${encodeURIComponent(name)}`;

/** Calls `refresh` until the page is left, resting `seconds` in between and while it is hidden. */
export async function poll(signal, seconds, refresh, onOutcome) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    if (signal.aborted) return;
    if (document.hidden) continue;
    onOutcome(
      await refresh().then(
        () => null,
        (failure) => failure,
      ),
    );
  }
}
