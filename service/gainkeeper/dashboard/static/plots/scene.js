// What a plot shows, and the ranges that hold it.
//
// A scene is `{lines, x, y, about?, view?, levels?, bands?, bars?, matrix?}`. `about` names the part
// in a saved picture. A zoom outlives a new scene for as long as `view` is the same.
// - An axis is `{title?, log?, range?, whole?}`, and `whole` keeps its ticks on whole numbers.
// - A line is `{name, colour, x, y, dashed?, dotted?, faint?, marks?, describe?(index)}`. One
//   without a colour is not drawn, but lets the cursor read bars or a matrix.
// - A mark is `{index, symbol, label}`, a level `{y, colour?}`, a band `{left, right, name}`, a
//   bar `{left, right, top}`, and the matrix is rows of numbers from −1 to 1.

export const COLOURS = [
  "#3b82f6",
  "#f97316",
  "#10b981",
  "#ec4899",
  "#8b5cf6",
  "#ca8a04",
  "#06b6d4",
  "#78716c",
];

const MARGIN = 0.04;
const NARROWEST_SPAN = 1e-9; // Relative. Any less would magnify rounding errors.

const position = ({ log }, value) => (log ? Math.log10(value) : value);
const valueAt = ({ log }, place) => (log ? Math.min(10 ** place, Number.MAX_VALUE) : place);

export const within = ([a, b], value) => Math.min(a, b) <= value && value <= Math.max(a, b);

/** What an axis cannot show becomes NaN, where Bokeh leaves a gap. */
export function placed(scene) {
  const on = ({ log }, values) => values.map((v) => (v === null || (log && v <= 0) ? NaN : v));
  const lines = scene.lines.map((l) => ({ ...l, x: on(scene.x, l.x), y: on(scene.y, l.y) }));
  return { ...scene, lines };
}

export const isBlank = ({ lines }) => !lines.some(({ y }) => y.some(Number.isFinite));

function fitted(axis, values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value < low) low = value;
    if (value > high) high = value;
  }
  if (low > high) return null;
  [low, high] = [position(axis, low), position(axis, high)];
  const size = axis.log ? 1 : Math.abs(high) || 1;
  const isFlat = high - low < NARROWEST_SPAN * size;
  const margin = isFlat ? size / 2 : MARGIN * (high - low);
  return [valueAt(axis, low - margin), valueAt(axis, high + margin)];
}

/** `zoom` may hold a range for either axis. Without one, y fits the part of x that is in view. */
export function rangesOf(scene, zoom = {}) {
  const { lines, levels = [] } = scene;
  const x =
    zoom.x ??
    scene.x.range ??
    fitted(
      scene.x,
      lines.flatMap((line) => line.x),
    );
  const heights = (range) => lines.flatMap((l) => l.y.filter((_, i) => within(range, l.x[i])));
  const y =
    zoom.y ??
    scene.y.range ??
    fitted(scene.y, [...heights(x), ...(zoom.x ? [] : levels.map((level) => level.y))]) ??
    rangesOf(scene).y;
  return { x, y };
}

/** A range made `factor` times as wide around `anchor`. Undefined if it would be all of `whole`. */
export function stretched(axis, range, whole, factor, anchor) {
  const [first, last] = whole.map((value) => position(axis, value));
  const shareOf = (value) => (position(axis, value) - first) / (last - first);
  const [start, end] = range.map(shareOf);
  const width = Math.max(factor * (end - start), NARROWEST_SPAN);
  if (width > 0.99) return undefined;
  const fixed = within(range, anchor) ? shareOf(anchor) : end;
  const left = Math.min(Math.max(fixed - factor * (fixed - start), 0), 1 - width);
  return [left, left + width].map((share) => valueAt(axis, first + share * (last - first)));
}
