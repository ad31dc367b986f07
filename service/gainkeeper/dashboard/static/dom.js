// Elements are built here and never from markup, so that users' text stays text.

/** What `patch` copies besides attributes. */
const LIVE_PROPERTIES = ["checked", "selected", "onchange", "onclick"];

/** `h("td.number", {title: "…"}, "text", child)`. The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

/** Nested lists are flattened, and false or null is left out. */
const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(child)));

export function fill(element, ...children) {
  element.replaceChildren(...nodesOf(children));
  return element;
}

/**
 * Makes the content equal to newly built children, but changes only what differs. So the focus,
 * selected text and open details stay. Siblings that may change places need a `key` property.
 */
export function patch(element, ...children) {
  const focused = document.activeElement;
  patchChildren(element, nodesOf(children));
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  return element;
}

function patchChildren(parent, wanted) {
  const kindOf = (node) => `${node.nodeName} ${node.key}`;
  const present = Map.groupBy(parent.childNodes, kindOf);
  const nodes = wanted.map((node) => patched(present.get(kindOf(node))?.shift(), node));
  for (const unused of [...present.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patched(old, wanted) {
  if (!old) return wanted;
  if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of LIVE_PROPERTIES) if (old[name] !== wanted[name]) old[name] = wanted[name];
  patchChildren(old, [...wanted.childNodes]);
  return old;
}

export function entitle(title) {
  document.title = `${title} · Gainkeeper`;
}

export function heading(title, ...rest) {
  entitle(title);
  return h("div.heading", h("h1", title), ...rest);
}

export const card = (title, tools, ...content) =>
  h("section.card", h("div.card-head", h("h2", title), tools), ...content);

export const empty = (title, ...advice) => h("section.card.empty", h("h2", title), ...advice);

export const facts = (...items) => items.flat().map((item) => item && h("span", item));

/** `terms` are pairs of a term and its meaning. */
export const glossary = (title, terms) =>
  h(
    "details.glossary",
    h("summary", title),
    h(
      "dl",
      terms.map(([term, meaning]) => [h("dt", term), h("dd", meaning)]),
    ),
  );

export function meter(share, mark = null) {
  const style = `--share: ${Math.min(share, 1)}; --mark: ${mark}`;
  return h("span.meter", { style }, h("i"), mark !== null && h("b"));
}

export const swatch = ({ colour, dashed }) =>
  h(dashed ? "span.swatch.dashed" : "span.swatch", { style: `color: ${colour}` });

export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
