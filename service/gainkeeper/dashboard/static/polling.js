// How every page loads: by tasks that repeat, and that share one notice of what has failed.

import { h, patch } from "./dom.js";
import { prose } from "./findings.js";

const RETRY_SECONDS = 2;

export function poller(signal) {
  const notice = h("div.notice", { role: "alert" });
  const failures = new Map();

  function tell() {
    const [failure] = failures.values();
    patch(notice, failure && h("p", prose(failure.message), " This page keeps trying."));
  }

  /**
   * Runs `task(turn)` at once, and then after each rest of `seconds` while the tab is in view. With
   * `seconds` null it repeats only after a failure. The result starts it again at once, and aborts
   * the signal `turn` of the run in progress.
   */
  function every(seconds, task) {
    let current, timer;

    async function restart() {
      current?.abort();
      clearTimeout(timer);
      if (signal.aborted) return;
      const turn = AbortSignal.any([signal, (current = new AbortController()).signal]);
      const failure = await task(turn).then(
        () => null,
        (reason) => reason,
      );
      if (turn.aborted) return;
      if (failure) failures.set(task, failure);
      else failures.delete(task);
      tell();
      if (failure || seconds !== null) rest(failure ? RETRY_SECONDS : seconds);
    }

    function rest(length) {
      const wake = () => (document.hidden && !signal.aborted ? rest(0.5) : restart());
      timer = setTimeout(wake, 1000 * length);
    }

    queueMicrotask(restart);
    return restart;
  }

  return { notice, every };
}
