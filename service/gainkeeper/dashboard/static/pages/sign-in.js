// Asks for a token when the service wants one.

import { token } from "../api.js";
import { empty, fill, h } from "../dom.js";

export function signInPage(main, _signal, proceed) {
  const refused = token.get() !== null;
  const input = h("input", {
    type: "password",
    ariaLabel: "Token",
    placeholder: "Token",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    title: "A token is ASCII text without spaces",
  });
  function onsubmit(event) {
    event.preventDefault();
    token.set(input.value.trim());
    proceed();
  }
  fill(
    main,
    empty(
      "This service needs a token",
      h(
        "p",
        ["Give one of ", h("code", "GAINKEEPER_TOKENS"), ", or the one in the file that the "],
        "service named when it started. A read-only token will do. It is kept in this tab only.",
      ),
      h("form.row", { onsubmit }, input, h("button.primary", "Sign in")),
      refused && h("p.refused", { role: "alert" }, "The service does not know that token."),
    ),
  );
  input.focus();
}
