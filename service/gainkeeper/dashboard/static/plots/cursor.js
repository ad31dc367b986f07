// The point of a plot that is being read, which a pointer, a tap or the arrow keys choose.

import { h, patch } from "../dom.js";
import { count, resolved } from "../format.js";
import { within } from "./scene.js";

const keyOf = ({ name, colour }) => `${name} ${colour}`;

/** `shown()` gives the painted `scene`, its `ranges` and Bokeh's `frame`. */
export function cursor(shown) {
  const [dot, label] = [h("i.dot", { hidden: true }), h("p.reading", { role: "status" })];
  let chosen = null;
  let isVisible = false;

  const pixelsOf = (line) => {
    const { x_scale: across, y_scale: up } = shown().frame;
    return [across.v_compute(line.x), up.v_compute(line.y)];
  };

  function inView(line) {
    const { x, y } = shown().ranges;
    return [...line.x.keys()].filter((i) => within(x, line.x[i]) && within(y, line.y[i]));
  }

  function choose(line, index) {
    chosen = { key: keyOf(line), index, x: line.x[index], y: line.y[index] };
    isVisible = true;
    update();
  }

  /** The line that passes closest, and then its closest point. */
  function pointAt(left, top) {
    let best = { distance: Infinity };
    for (const line of shown().scene.lines) {
      const [xs, ys] = pixelsOf(line);
      for (const i of inView(line)) {
        for (const neighbour of [i - 1, i + 1]) {
          const towards = [xs[neighbour] - xs[i], ys[neighbour] - ys[i]];
          const distance = distanceToHalf([left - xs[i], top - ys[i]], towards);
          if (distance <= best.distance) best = { distance, line, index: i };
        }
      }
    }
    if (best.line) choose(best.line, best.index);
  }

  /** Moves by so many lines and points. The first move goes to the end of the first line. */
  function move(byLines, byPoints) {
    const lines = shown().scene.lines.filter((line) => inView(line).length);
    const place = lines.findIndex((line) => keyOf(line) === chosen?.key);
    if (!lines.length) return;
    if (place < 0) return choose(lines[0], inView(lines[0]).at(byPoints === -Infinity ? 0 : -1));
    const line = lines.at((place + byLines) % lines.length);
    const indices = inView(line);
    const gap = (i) => Math.abs(line.x[i] - chosen.x);
    const nearest = indices.reduce((a, b) => (gap(b) < gap(a) ? b : a));
    const from = indices.indexOf(
      !byLines && indices.includes(chosen.index) ? chosen.index : nearest,
    );
    choose(line, indices[Math.min(Math.max(from + byPoints, 0), indices.length - 1)]);
  }

  function update() {
    const { scene, frame } = shown();
    const line = isVisible && scene.lines.find((other) => keyOf(other) === chosen.key);
    const index =
      line && (line.x[chosen.index] === chosen.x ? chosen.index : line.x.indexOf(chosen.x));
    dot.hidden = !line || !inView(line).includes(index);
    if (dot.hidden) return void patch(label);
    const [left, top] = pixelsOf(line).map((pixels) => pixels[index]);
    const share = left / frame.bbox.right;
    dot.style = `left: ${left}px; top: ${top}px; color: ${line.colour ?? "inherit"}`;
    label.style = `left: ${left}px; top: ${top}px; --share: ${share}; --up: ${Number(top > 56)}`;
    patch(label, line.describe?.(index) ?? described(line, index, scene.x));
  }

  function hide() {
    isVisible = false;
    if (chosen) update();
  }

  return { elements: [dot, label], pointAt, move, update, hide, point: () => chosen };
}

/** From the origin to the nearer half of a segment. A missing neighbour leaves only the point. */
function distanceToHalf([x, y], [dx, dy]) {
  const along = Math.min(Math.max((x * dx + y * dy) / (dx * dx + dy * dy), 0), 0.5);
  return along ? Math.hypot(x - along * dx, y - along * dy) : Math.hypot(x, y);
}

function described({ name, x, y, marks = [] }, index, axis) {
  const changes = [y[index - 1], y[index + 1]].map((other) => Math.abs(other - y[index]));
  const change = Math.max(...changes.filter(Number.isFinite), 0);
  const isRounding = change < 1e-12 * Math.abs(y[index]);
  const value = resolved(y[index], isRounding ? 0.1 : Math.min(change / 10, 0.1));
  const events = marks
    .filter((mark) => mark.index === index)
    .map((mark) => `; event: ${mark.label}`);
  return [h("b", name), ` ${value} at ${axis.title} ${count(x[index])}`, ...new Set(events)];
}
