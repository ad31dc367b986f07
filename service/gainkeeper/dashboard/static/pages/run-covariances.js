// A covariance as correlations and standard deviations.

import { h } from "../dom.js";
import { number, share } from "../format.js";
import { figure } from "../plots/figure.js";
import { COLOURS } from "../plots/scene.js";
import { column, table } from "../table.js";
import { pickerCard } from "./run-operator-picker.js";

const MOST_DOTS = 100;
const STRONGEST_PAIRS = 50;

const isDense = (covariance) => Array.isArray(covariance[0]);

export const variancesOf = (covariance) =>
  isDense(covariance) ? covariance.map((row, i) => row[i]) : covariance;

/** L·Lᵀ for a lower triangular L, or the squares of standard deviations. */
function squared(factor) {
  if (!isDense(factor)) return factor.map((deviation) => deviation ** 2);
  function product(i, j) {
    const [a, b] = [factor[i], factor[j]];
    let sum = 0;
    for (let k = 0; k <= Math.min(i, j); k++) sum += a[k] * b[k];
    return sum;
  }
  return factor.map((row, i) => row.map((_, j) => product(i, j)));
}

export function covariancePanel(context) {
  const heatMap = figure("Correlations", "", context);
  const spread = figure("Standard deviations", "", context);
  const pairs = table("Strongest correlations", [
    { label: "Strongest pairs", show: ({ id }) => id },
    column("Correlation", ({ correlation }) => correlation, share),
  ]);
  const element = h("div.plots", heatMap.element, pairs.element, spread.element);

  function draw(id, covariance) {
    const deviations = variancesOf(covariance).map(Math.sqrt);
    const places = [...deviations.keys()];
    const coordinate = { title: "coordinate", whole: true };
    const common = { about: id, view: id };
    const describe = (i) => [h("b", `coordinate ${i}`), ` ${number(deviations[i])}`];
    const lines = [
      {
        name: id,
        colour: COLOURS[0],
        x: places,
        y: deviations,
        dotted: places.length <= MOST_DOTS,
        describe,
      },
    ];
    spread.draw({ ...common, lines, x: coordinate, y: { log: true } });

    pairs.element.hidden = !isDense(covariance) || places.length < 2;
    const rows = pairs.element.hidden ? [] : covariance;
    const matrix = rows.map((row, i) => row.map((c, j) => c / deviations[i] / deviations[j]));
    const range = [-0.5, places.length - 0.5];
    heatMap.draw({
      ...common,
      matrix,
      lines: matrix.map((row, i) => ({
        name: i,
        x: places,
        y: places.map(() => i),
        describe: (j) => [h("b", `${i} and ${j}`), ` ${share(row[j])}`],
      })),
      x: { ...coordinate, range },
      y: { ...coordinate, range: range.toReversed() },
    });
    pairs.show(strongest(matrix));
  }

  return { element, draw };
}

function strongest(matrix) {
  return matrix
    .flatMap((row, i) => row.slice(0, i).map((correlation, j) => ({ i, j, correlation })))
    .filter(({ correlation }) => Number.isFinite(correlation))
    .sort((a, b) => Math.abs(b.correlation) - Math.abs(a.correlation))
    .slice(0, STRONGEST_PAIRS)
    .map(({ i, j, correlation }) => ({ id: `${j} and ${i}`, correlation }));
}

export function ownCovariancesCard(context) {
  const panel = covariancePanel(context);
  return pickerCard(context, {
    title: "Covariance of an operator",
    needs: "covariance",
    content: panel.element,
    draw: ({ id, covariance }) => panel.draw(id, squared(covariance.factor)),
  });
}
