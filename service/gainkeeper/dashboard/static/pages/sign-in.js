// Asks for a token when the service wants one.

import { get, token } from "../api.js";
import { entitle, fill, h } from "../dom.js";
import { field, showAtFields } from "../forms.js";

/** Fails with the event `unauthorized` if the service wants another token. */
export const tryToken = (signal) => get("runs", signal, { limit: 1 }).catch(() => {});

export function signInPage(main, signal, { refused, proceed }) {
  const input = h("input", { type: "password", name: "token" });
  const form = h("form.row", { onsubmit }, field("Token", input), h("button.primary", "Sign in"));
  const refuse = (message) => showAtFields(form, [{ path: "token", message }]);

  async function onsubmit(event) {
    event.preventDefault();
    const given = input.value.trim();
    if (!/^[!-~]+$/.test(given)) return void refuse("A token is ASCII text without spaces.");
    token.set(given);
    await tryToken(signal);
    if (!signal.aborted) proceed();
  }

  entitle("Sign in");
  fill(
    main,
    h(
      "section.card.empty",
      h("h1", "This service needs a token"),
      h(
        "p",
        ["Give one of ", h("code", "GAINKEEPER_TOKENS"), ", or the one in the file that the "],
        "service named when it started. A read-only token is enough. It is kept in this tab only.",
      ),
      form,
    ),
  );
  if (refused) refuse("The service does not know that token.");
  input.focus();
}
