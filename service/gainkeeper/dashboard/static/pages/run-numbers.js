// Every number of an array, in a table that opens on request.

import { h, patch } from "../dom.js";
import { count, estimate } from "../format.js";
import { column, nameColumn, table } from "../table.js";

export const numberColumn = (label, field) => ({
  ...column(label, (row) => row[field], estimate),
  needs: (row) => row[field] !== undefined,
});

export function allNumbers(title, columns = [numberColumn("Value", "value")]) {
  const list = table(title, [nameColumn("Name"), ...columns]);
  const summary = h("summary");
  const tools = h("div.card-body", list.filter);
  const element = h("details.numbers", { ontoggle: render }, summary, tools, list.element);
  let rows;

  function render() {
    if (element.open) list.show(rows());
  }

  function show(length, rowAt) {
    rows = () => Array.from({ length }, (_, i) => rowAt(i));
    element.hidden = length < 2;
    patch(summary, `All ${count(length)} ${title.toLowerCase()}`);
    render();
  }

  return { element, show };
}
