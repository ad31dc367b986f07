// Shows the page that the address names. A page is `(main, signal, argument) => void`, and stops
// all its work when `signal` is aborted.

import { here } from "./address.js";
import { token } from "./api.js";
import { h } from "./dom.js";
import { checkPage } from "./pages/check.js";
import { explorePage } from "./pages/explore.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { signInPage } from "./pages/sign-in.js";

const PAGES = { runs: runsPage, explore: explorePage, check: checkPage };

const signOut = document.querySelector("#sign-out");
let visit = new AbortController();

function show(page, argument) {
  visit.abort();
  visit = new AbortController();
  const main = h("main");
  document.querySelector("main").replaceWith(main);
  signOut.hidden = !token.get();
  page(main, visit.signal, argument);
}

/** Unlike `decodeURIComponent`, this reads a link that was cut short. */
const decoded = (text) =>
  new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get("");

function route() {
  const [, section, name] = here().path.split("/");
  const tab = Object.hasOwn(PAGES, section) ? section : "runs";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${tab}` ? "page" : null;
  }
  if (tab === "runs" && name) show(runPage, decoded(name));
  else show(PAGES[tab]);
}

function askForToken(refused) {
  token.forget();
  show(signInPage, { refused, proceed: route });
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
addEventListener("unauthorized", () => askForToken(token.get() !== null));
signOut.addEventListener("click", () => askForToken(false));
route();
