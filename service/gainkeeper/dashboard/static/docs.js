// The API's reference, by Swagger UI.

const components = {
  // A link inside the button that opens a route cannot be reached with a screen reader.
  DeepLink: ({ text }) => text,
  // There is only one server.
  ServersContainer: () => null,
};

/** Swagger UI gives these no name, or no focus for scrolling by keyboard. */
const NAMES = {
  ".copy-to-clipboard button": "Copy",
  ".body-param__text": "Request body",
  ".examples-select-element": "Example",
  ".parameters-col_description :is(select, input)": "Value",
};
const main = document.querySelector("main");

new MutationObserver(() => {
  for (const [selector, name] of Object.entries(NAMES)) {
    for (const control of main.querySelectorAll(selector)) {
      const { paramName, propertyName } = control.closest("tr")?.dataset ?? {};
      control.ariaLabel ??= paramName ?? propertyName ?? name;
    }
  }
  for (const table of main.querySelectorAll(".responses-table[id]")) {
    table.ariaLabel ??= table.id.replaceAll("_", " ");
  }
  for (const code of main.querySelectorAll(".opblock-body pre")) code.tabIndex = 0;
}).observe(main, { childList: true, subtree: true });

SwaggerUIBundle({
  url: "docs.json",
  domNode: main,
  syntaxHighlight: false,
  deepLinking: true,
  plugins: [() => ({ components })],
});
