// A table that sorts by any column and can be given new rows without losing its place.

import { passingSetting } from "./address.js";
import { glossary, h, patch } from "./dom.js";
import { filterBox } from "./forms.js";

const ROWS_AT_FIRST = 50;
const ROWS_WITHOUT_FILTER = 8;

const collator = new Intl.Collator("en", { numeric: true });

function compare(a, b) {
  if (typeof a === "string" || typeof b === "string") return collator.compare(a ?? "", b ?? "");
  return (a ?? -Infinity) - (b ?? -Infinity) || 0;
}

const nameOf = (column) => column.name ?? column.label;

/**
 * A column is `{label, show(row), hint?, numeric?, key?(row), name?, needs?(row)}`. It sorts by its
 * `key`, or with a `name` through `onSort`. It is left out if no row has what it `needs`. A row has
 * an `id`. The setting `order` holds a column's name, after a minus sign if it descends.
 */
export function table(title, allColumns, settings = {}) {
  const { order = passingSetting(), text = passingSetting(), onSort = render } = settings;
  const [head, body, hints] = [h("thead"), h("tbody"), h("div")];
  const filter = filterBox(`Filter ${title.toLowerCase()}`, text, render);
  let [rows, columns] = [[], []];
  let mostRows = settings.rowsAtFirst || ROWS_AT_FIRST;

  // Laying out hundreds of rows takes longer than all else on a page, so they come as one scrolls.
  const nearEnd = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    mostRows *= 2;
    render();
  });

  const cell = (tag, column) => (column.numeric ? `${tag}.number` : tag);
  const cellsOf = (row) => columns.map((column) => h(cell("td", column), column.show(row)));
  const signOf = (column) =>
    order.get() === nameOf(column) ? 1 : order.get() === `-${nameOf(column)}` ? -1 : 0;

  function headOf(column) {
    const sign = signOf(column);
    function onclick() {
      const descends = sign ? sign > 0 : column.descendsFirst;
      order.set((descends ? "-" : "") + nameOf(column));
      onSort();
    }
    const ariaSort = sign ? (sign > 0 ? "ascending" : "descending") : null;
    return h(
      cell("th", column),
      { key: column.label, scope: "col", title: column.hint ?? "", ariaSort },
      column.key || column.name ? h("button", { onclick }, column.label) : column.label,
    );
  }

  function arranged() {
    const wanted = text.get().trim().toLowerCase();
    const found = rows.filter(({ id, type }) =>
      `${id} ${type ?? ""}`.toLowerCase().includes(wanted),
    );
    const column = allColumns.find((candidate) => candidate.key && signOf(candidate));
    if (!column) return found;
    const sign = signOf(column);
    return found.sort((a, b) => sign * compare(column.key(a), column.key(b)));
  }

  function render() {
    columns = allColumns.filter(({ needs }) => !needs || rows.some(needs));
    const found = arranged();
    const rowOf = (row) => h("tr", { key: row.id }, cellsOf(row));
    const nothing = h("tr", h("td.muted", { colSpan: columns.length }, "Nothing matches."));
    patch(head, h("tr", columns.map(headOf)));
    patch(body, found.length ? found.slice(0, mostRows).map(rowOf) : nothing);
    const terms = columns.filter(({ hint }) => hint).map(({ label, hint }) => [label, hint]);
    patch(hints, terms.length > 0 && glossary("What the columns mean", terms));
    filter.hidden = rows.length <= ROWS_WITHOUT_FILTER && !filter.value;
    nearEnd.disconnect();
    if (found.length > mostRows) for (const row of [...body.rows].slice(-10)) nearEnd.observe(row);
  }

  const scroller = h(
    "div.scroller",
    { tabIndex: 0, role: "group", ariaLabel: title },
    h("table", head, body),
  );
  const self = {
    element: h("div.table", scroller, hints),
    filter,
    body,
    show(newRows) {
      rows = newRows;
      render();
      return self;
    },
    showRow(id) {
      const element = [...body.rows].find(({ key }) => key === id);
      if (element) patch(element, cellsOf(rows.find((row) => row.id === id)));
    },
  };
  return self;
}

export const column = (label, key, format, hint) => ({
  label,
  hint,
  key,
  numeric: true,
  show: (row) => format(key(row)),
});

export const nameColumn = (label) => ({
  label,
  key: (row) => row.id,
  show: (row) => h("span.name", row.id),
});
