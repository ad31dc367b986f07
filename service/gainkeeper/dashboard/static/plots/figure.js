// A plot that can be read, zoomed and saved by pointer, tap and keyboard.

import { download, h, swatch } from "../dom.js";
import { painter, picture } from "./bokeh.js";
import { cursor } from "./cursor.js";
import { isBlank, placed, rangesOf, stretched } from "./scene.js";

const DARK = matchMedia("(prefers-color-scheme: dark)");
const SHORTEST_DRAG = 8;
const KEYS = "Arrow keys read values, + and − zoom, and Esc shows all.";

export const legendOf = (lines) => lines.map((line) => h("span", swatch(line), line.name));

/** `subject` names the run or file in a saved picture. Load the library before the first `draw`. */
export function figure(title, note, { signal, subject }) {
  const [canvas, selection] = [h("div.canvas"), h("i.selection", { hidden: true })];
  const { paint, erase } = painter(canvas);
  let [scene, shown, zoom, dragStart] = [null, null, {}, null];
  let [isNear, isStale, painting] = [false, false, Promise.resolve()];
  const reading = cursor(() => shown);

  function draw(given) {
    if (given.view !== scene?.view || given.x.log !== scene?.x.log) zoom = {};
    scene = placed(given);
    element.hidden = isBlank(scene);
    refresh();
  }

  /** Building a plot is slow, so one that is far out of view waits. */
  function refresh() {
    isStale = true;
    box.ariaBusy = "true";
    painting = painting.then(paintNow).catch(reportError);
  }

  async function paintNow() {
    if (!isStale || !isNear || !scene || element.hidden || signal.aborted) return;
    isStale = false;
    const next = { scene, ranges: rangesOf(scene, zoom) };
    shown = { ...next, frame: await paint(next.scene, next.ranges) };
    reading.update();
    zoomOut.ariaDisabled = String(!zoom.x);
    box.ariaBusy = String(isStale);
  }

  function zoomTo(ranges) {
    zoom = ranges;
    refresh();
  }

  function zoomBy(factor) {
    const [now, whole] = [rangesOf(scene, zoom), rangesOf(scene)];
    const along = (a) => stretched(scene[a], now[a], whole[a], factor, reading.point()?.[a]);
    zoomTo({ x: along("x"), y: scene.matrix && along("y") });
  }

  async function save() {
    const name = [subject, scene.about, title].filter(Boolean).join(" · ");
    const titles = { title: name, subtitle: note, yTitle: title };
    download(`${name}.png`, await picture(scene, rangesOf(scene, zoom), titles));
  }

  function onkeydown(event) {
    const stride = event.shiftKey ? 10 : 1;
    const action = {
      ArrowLeft: () => reading.move(0, -stride),
      ArrowRight: () => reading.move(0, stride),
      Home: () => reading.move(0, -Infinity),
      End: () => reading.move(0, Infinity),
      ArrowUp: () => reading.move(-1, 0),
      ArrowDown: () => reading.move(1, 0),
      "+": () => zoomBy(0.5),
      "=": () => zoomBy(0.5),
      "-": () => zoomBy(2),
      Escape: () => (reading.hide(), zoomTo({})),
    }[event.key];
    if (!action || !shown || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  function placeOf({ clientX, clientY }) {
    const { left, top } = box.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  /** From where the drag began: the lower and higher pixel on each axis. */
  const dragged = (event) =>
    placeOf(event).map((end, i) => [dragStart[i], end].sort((a, b) => a - b));

  function onpointerdown(event) {
    if (!shown) return;
    reading.pointAt(...placeOf(event));
    if (event.pointerType === "touch" || event.button) return; // A finger scrolls the page.
    dragStart = placeOf(event);
    box.setPointerCapture(event.pointerId);
  }

  function onpointermove(event) {
    if (!dragStart) return void (shown && reading.pointAt(...placeOf(event)));
    const [[left, right], [top, bottom]] = dragged(event);
    selection.style = `left: ${left}px; top: ${top}px; width: ${right - left}px; height: ${bottom - top}px`;
    selection.hidden = false;
  }

  function onpointerup(event) {
    if (!dragStart) return;
    const [across, [top, bottom]] = dragged(event);
    [dragStart, selection.hidden] = [null, true];
    if (across[1] - across[0] < SHORTEST_DRAG) return;
    const { x_scale: x, y_scale: y } = shown.frame;
    const heights = bottom - top < SHORTEST_DRAG ? undefined : [y.invert(bottom), y.invert(top)];
    zoomTo({ x: across.map((pixel) => x.invert(pixel)), y: heights });
  }

  const tool = (text, name, onclick) =>
    h(
      "button.quiet",
      { type: "button", title: name, ariaLabel: `${name}: ${title}`, onclick },
      text,
    );
  const zoomOut = tool("−", "Zoom out", () => zoomBy(2));
  const box = h(
    "div.plot",
    {
      tabIndex: 0,
      role: "application",
      ariaLabel: `Plot of ${title}`,
      ariaDescription: KEYS,
      onkeydown,
      onpointerdown,
      onpointermove,
      onpointerup,
      onpointerleave: ({ pointerType }) => pointerType === "touch" || reading.hide(),
      onblur: reading.hide,
      ondblclick: () => zoomTo({}),
    },
    canvas,
    selection,
    reading.elements,
    h("p.keys", { ariaHidden: "true" }, KEYS),
  );
  const element = h(
    "figure",
    { hidden: true },
    h(
      "figcaption",
      h("span", h("b", title), note && h("small", note)),
      tool("+", "Zoom in", () => zoomBy(0.5)),
      zoomOut,
      tool("Save", "Save", save),
    ),
    box,
  );

  const nearness = new IntersectionObserver(
    (entries) => {
      isNear = entries.at(-1).isIntersecting;
      if (isNear && isStale) refresh();
    },
    { rootMargin: "200px" },
  );
  nearness.observe(element);
  DARK.addEventListener("change", refresh, { signal });
  signal.addEventListener("abort", () => (nearness.disconnect(), painting.then(erase)));
  return { element, draw };
}
