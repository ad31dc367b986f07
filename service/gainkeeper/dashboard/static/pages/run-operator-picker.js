// A card about one operator of those that have something more to show.

import { setting } from "../address.js";
import { rowsOf } from "../api.js";
import { card, h, patch } from "../dom.js";
import { options } from "../forms.js";
import { loadLibrary } from "../plots/bokeh.js";

/** The operators that have the field `needs` can be picked. `draw` is given the picked one. */
export function pickerCard({ redraw }, { title, needs, content, draw }) {
  const picked = setting(needs);
  const onchange = () => (picked.set(picker.value), redraw());
  const picker = h("select", { ariaLabel: `${title}: operator`, onchange });
  const element = card(title, picker, content);
  let operators = [];

  return {
    element,
    show(run) {
      operators = rowsOf(run.operators).filter((operator) => operator[needs]);
      element.hidden = !operators.length;
      const labels = operators.map(({ id }) => [id, id]);
      patch(picker, options(labels, picked.get()));
    },
    async draw() {
      await loadLibrary();
      draw(operators.find(({ id }) => id === picked.get()) ?? operators[0]);
    },
  };
}
