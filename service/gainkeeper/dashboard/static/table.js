// A table that sorts by any column and can be given new rows without losing its place.

import { fill, h } from "./dom.js";

const ROWS_AT_FIRST = 50;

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
  let mostRows = ROWS_AT_FIRST;

  // Laying out hundreds of rows takes longer than all else on a page, so they come as one scrolls.
  const nearEnd = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    mostRows *= 2;
    show(rows);
  });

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

  function rowOf(row) {
    const cells = columns.map((column) => h(cell("td", column), column.show(row)));
    return h("tr", cells);
  }

  function show(newRows) {
    rows = newRows;
    const { column, sign } = order ?? {};
    const sorted = order
      ? rows.toSorted((a, b) => sign * compare(column.key(a), column.key(b)))
      : rows;
    const focused = body.contains(document.activeElement) && document.activeElement.ariaLabel;
    fill(body, sorted.slice(0, mostRows).map(rowOf));
    nearEnd.disconnect();
    if (rows.length > mostRows) for (const row of [...body.rows].slice(-10)) nearEnd.observe(row);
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
