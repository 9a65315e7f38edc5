// Everything goes into the page as text, never as markup: client names and errors come from strangers.

/** @typedef {Node | string} Content */
/** @typedef {Record<string, string | number | boolean>} Attributes */

/**
 * @template {HTMLElement} T
 * @param {string} id @param {new () => T} kind @returns {T}
 */
export function byId(id, kind) {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`the page has no ${kind.name} named ${id}`);
}

/** @param {string} id @returns {HTMLElement} */
export const $ = (id) => byId(id, HTMLElement);

/**
 * @template {Element} T
 * @param {T} made @param {Attributes} attributes @param {Content[]} children @returns {T}
 */
function furnish(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  made.append(...children);
  return made;
}

/** @param {string} tag @param {Attributes} attributes @param {...Content} children @returns {HTMLElement} */
export const element = (tag, attributes, ...children) => furnish(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {...Content} children @returns {Element} */
export function shape(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces only the children that differ, so that the others keep the selection and the focus.
 * @param {Element} parent @param {...Content} contents
 */
export function update(parent, ...contents) {
  const wanted = contents.map((content) => (typeof content === "string" ? new Text(content) : content));
  wanted.forEach((child, i) => {
    const present = parent.childNodes[i];
    if (!present) parent.append(child);
    else if (!present.isEqualNode(child)) present.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {string} name @param {Content} value @returns {[string, Content]} One row for terms. */
export const term = (name, value) => [name, value];

/** @param {[string, Content][]} rows @returns {Element[]} The inside of a dl. */
export const terms = (rows) => rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);

/** @param {string[]} headings @param {Content[][]} rows @returns {Element} */
export function table(headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  /** @param {Content} content @param {number} i */
  const cell = (content, i) => element("td", { "data-heading": headings[i] }, content);
  const body = rows.map((row) => element("tr", {}, ...row.map(cell)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

/** @param {string} text @param {string} what For a screen reader. @returns {Element} The text, with a copy button. */
export function copyable(text, what) {
  // A line may break before a port, and not inside it.
  const port = /:\d+(?::[st])?$/.exec(text)?.[0] ?? "";
  const start = text.slice(0, text.length - port.length);
  const code = element("code", {}, start, element("span", { class: "port" }, port));
  const button = element("button", { type: "button", class: "copy", "aria-label": `Copy ${what}` }, "Copy");
  return element("span", { class: "copyable" }, code, button);
}

// The newer clipboard API does not exist on a page that is served over plain HTTP from another machine.
document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || !target.matches(".copy") || !target.previousSibling) return;
  getSelection()?.selectAllChildren(target.previousSibling);
  update($("toast"), document.execCommand("copy") ? "Copied" : "Selected; copy it with the keyboard");
  setTimeout(() => update($("toast")), 2000);
});
