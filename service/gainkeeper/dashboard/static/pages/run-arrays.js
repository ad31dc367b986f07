// An operator with many values, as their distribution.

import { unpacked } from "../api.js";
import { facts, h, patch } from "../dom.js";
import { number, plural } from "../format.js";
import { figure } from "../plots/figure.js";
import { pickerCard } from "./run-operator-picker.js";
import { allNumbers } from "./run-numbers.js";

const MOST_BARS = 40;
const QUANTILES = { smallest: 0, "5%": 0.05, median: 0.5, "95%": 0.95, largest: 1 };

export function arraysCard(context) {
  const summary = h("p.facts.card-body");
  const plot = figure("Distribution", "how many values are of each size", context);
  const numbers = allNumbers("Values");

  function draw({ id, values: packed }) {
    const values = unpacked(packed);
    const sorted = values.toSorted();
    const quantiles = Object.entries(QUANTILES).map(
      ([name, share]) => `${name} ${number(quantile(sorted, share))}`,
    );
    patch(summary, facts(plural(values.length, "value"), quantiles));
    numbers.show(values.length, (i) => ({ id: `${id}[${i}]`, value: values[i] }));

    const bars = histogram(sorted);
    const describe = (i) =>
      `${plural(bars[i].top, "value")} from ${number(bars[i].left)} to ${number(bars[i].right)}`;
    const tops = bars.map(({ top }) => top);
    const centres = bars.map(({ left, right }) => Math.sqrt(left) * Math.sqrt(right));
    plot.draw({
      lines: [{ name: id, x: centres, y: tops, describe }],
      bars,
      x: { log: true, title: "value", range: [bars[0].left, bars.at(-1).right] },
      y: { range: [0, 1.05 * Math.max(...tops)], whole: true },
      about: id,
      view: id,
    });
  }

  const content = [summary, h("div.plots", plot.element), numbers.element];
  return pickerCard(context, { title: "Array of values", needs: "values", content, draw });
}

function quantile(sorted, share) {
  const place = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(place)], sorted[Math.ceil(place)]];
  return below + (place % 1) * (above - below);
}

/** The bars are equally wide on a log axis, and span at least a factor of 2. */
function histogram(sorted) {
  const [lowest, highest] = [Math.log2(sorted[0]), Math.log2(sorted.at(-1))];
  const span = Math.max(highest - lowest, 1);
  const length = Math.min(MOST_BARS, 1 + 2 * Math.ceil(Math.sqrt(sorted.length) / 2));
  const [start, width] = [(lowest + highest - span) / 2, span / length];
  const edge = (i) => 2 ** (start + i * width);
  const bars = Array.from({ length }, (_, i) => ({ left: edge(i), right: edge(i + 1), top: 0 }));
  for (const value of sorted) {
    const place = Math.floor((Math.log2(value) - start) / width);
    bars[Math.min(Math.max(place, 0), length - 1)].top += 1;
  }
  return bars;
}
