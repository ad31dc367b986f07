// A table that sorts by any column and can be given new rows without losing its place.

import { fill, h } from "./dom.js";

const collator = new Intl.Collator("en", { numeric: true });

function compare(a, b) {
  if (typeof a === "string" || typeof b === "string") return collator.compare(a ?? "", b ?? "");
  return (a ?? -Infinity) - (b ?? -Infinity) || 0;
}

/** A column is `{label, show(row), hint?, numeric?, key?(row)}`; `key` makes it sortable. */
export function table(columns) {
  const body = h("tbody");
  const cell = (tag, column) => (column.numeric ? `${tag}.number` : tag);
  let rows = [];
  let order = null;

  const heads = columns.map((column) =>
    h(
      cell("th", column),
      { scope: "col", title: column.hint ?? "" },
      column.key ? h("button", { onclick: () => sortBy(column) }, column.label) : column.label,
    ),
  );

  function sortBy(column) {
    order = { column, sign: order?.column === column ? -order.sign : 1 };
    const direction = order.sign > 0 ? "ascending" : "descending";
    heads.forEach((head, i) => (head.ariaSort = columns[i] === column ? direction : null));
    show(rows);
  }

  function show(newRows) {
    rows = newRows;
    const { column, sign } = order ?? {};
    const sorted = order
      ? rows.toSorted((a, b) => sign * compare(column.key(a), column.key(b)))
      : rows;
    const focused = body.contains(document.activeElement) && document.activeElement.ariaLabel;
    fill(
      body,
      sorted.map((row) =>
        h(
          "tr",
          columns.map((c) => h(cell("td", c), c.show(row))),
        ),
      ),
    );
    if (focused) {
      body.querySelector(`[aria-label="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    }
  }

  return { element: h("div.scroller", h("table", h("thead", h("tr", heads)), body)), show };
}

export const column = (label, key, format, hint) => ({
  label,
  hint,
  key,
  numeric: true,
  show: (row) => format(key(row)),
});
