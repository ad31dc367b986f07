// Shows the page that the address names. A page is `async (main, signal, argument) => void`,
// and stops all its work when `signal` is aborted.

import { token } from "./api.js";
import { h } from "./dom.js";
import { failureCard } from "./findings.js";
import { checkPage } from "./pages/check.js";
import { explorePage } from "./pages/explore.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { signInPage } from "./pages/sign-in.js";

const signOut = document.querySelector("#sign-out");
let visit = new AbortController();

async function show(page, argument) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const main = h("main");
  document.querySelector("main").replaceWith(main);
  signOut.hidden = !token.get();
  try {
    await page(main, signal, argument);
  } catch (failure) {
    if (!signal.aborted) main.replaceChildren(failureCard(failure));
  }
}

function route() {
  const [path, query] = location.hash.split("?");
  const [, section, name] = path.split("/");
  const pages = { explore: explorePage, check: checkPage };
  const tab = Object.hasOwn(pages, section) ? section : "runs";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${tab}` ? "page" : null;
  }
  if (tab !== "runs") show(pages[tab], new URLSearchParams(query));
  else if (name) show((main, signal) => runPage(main, signal, decodeURIComponent(name)));
  else show(runsPage);
}

addEventListener("hashchange", route);
addEventListener("unauthorized", () => show(signInPage, route));
signOut.addEventListener("click", () => {
  token.forget();
  route();
});
route();
