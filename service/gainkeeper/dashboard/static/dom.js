// Elements are built here and never from markup, so that users' text stays text.

/** `h("td.number", {title: "…"}, "text", child)`. The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, ...children);
}

/** Replaces the children. Nested lists are flattened, and false or null is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function heading(title, ...rest) {
  document.title = `${title} · Gainkeeper`;
  return h("div.heading", h("h1", title), ...rest);
}

export const card = (title, tools, ...content) =>
  h("section.card", h("div.card-head", h("h2", title), tools), ...content);

export const empty = (title, ...advice) => h("section.card.empty", h("h2", title), ...advice);

export const field = (label, control) => h("label.field", h("span", label), control);

export const select = (options, properties) =>
  Object.assign(
    h(
      "select",
      options.map(([value, label]) => h("option", { value }, label)),
    ),
    properties,
  );

export const filterBox = (label, oninput) =>
  h("input", { type: "search", placeholder: label, ariaLabel: label, oninput });

export function meter(share, mark = null) {
  const element = h("span.meter", h("i"), mark !== null && h("b"));
  element.style.setProperty("--share", Math.min(share, 1));
  element.style.setProperty("--mark", mark);
  return element;
}

export function swatch(colour) {
  const element = h("span.swatch");
  element.style.background = colour;
  return element;
}

export const themed = (name) => getComputedStyle(document.body).getPropertyValue(name);

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
