// Builds elements. Strings only ever become text nodes, so no document can become markup.

const SVG = new Set(["svg", "path", "rect", "line", "text"]);

/** `h("button.primary", {onclick}, "Search")`; the attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, rest);
}

export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...shown);
  return element;
}

export const words = (name) => name.replaceAll("_", " ");
export const commaSeparated = (text) => text.split(",").map((each) => each.trim()).filter(Boolean);
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const field = (label, control) => h("label.field", h("span", label), control);
export const empty = (title, hint) => h("div.empty", h("strong", title), h("p", hint));
export const problem = (error) => h("p.problem", { role: "alert" }, error.message);
export const card = (title, tools, ...body) =>
  h("section.card", h("header", h("h2", title), h("div.row", tools)), body);

export function select(options, chosen, attributes = {}) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  return h("select", attributes, pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

export function table(header, rows) {
  const head = h("thead", h("tr", header.map((name) => h("th", { scope: "col" }, name))));
  const body = h("tbody", rows.map((cells) => h("tr", cells.map((cell, n) => h("td", { "data-name": header[n] }, cell)))));
  return h("div.scroll", h("table", head, body));
}

/** A link only if it leads to a web page; `javascript:` and the like stay text. */
export function outsideLink(url) {
  if (!url) return null;
  return /^https?:\/\//i.test(url) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : h("span", url);
}

/** Fills `element` with what `load` resolves to, or with its error. The latest call wins. */
export async function show(element, load) {
  const turn = (element.turn = Symbol());
  element.setAttribute("aria-busy", "true");
  const content = await load().catch(problem);
  if (element.turn !== turn) return;
  element.removeAttribute("aria-busy");
  fill(element, content);
}

/** A button that is disabled while its action runs, and shows a failure beside itself. */
export function action(selector, label, run) {
  const failure = h("span");
  const onclick = async () => {
    button.disabled = true;
    fill(failure);
    try {
      const done = await run();
      if (typeof done === "string") fill(button, done);
    } catch (error) {
      fill(failure, problem(error));
    }
    button.disabled = false;
  };
  const button = h(selector, { type: "button", onclick }, label);
  return [button, failure];
}

/** `text` with each `[start, end]` wrapped by `wrap`. Offsets count code points. */
export function marked(text, spans, wrap, from = 0, to = Infinity) {
  const points = [...text];
  const parts = [];
  let at = from;
  for (const [start, end] of spans) {
    if (start < at || end > to) continue;
    parts.push(points.slice(at, start).join(""), wrap(points.slice(start, end).join(""), start, end));
    at = end;
  }
  return [...parts, points.slice(at, to).join("")];
}
