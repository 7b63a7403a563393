// The pieces that views are made of. Text always goes in as text; only markdown.js takes HTML, which the daemon has made safe.

import { plural } from "./format.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {{signal: AbortSignal, query: URLSearchParams, name: string}} Visit */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Json} properties
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/**
 * Replaces an element's content.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {(Child | Child[])[]} children
 * @returns {Parent}
 */
export function fill(parent, ...children) {
  const shown = children.flat().filter((child) => child || child === 0);
  parent.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
  return parent;
}

/** Shows what is between backticks as code. @param {string} text @returns {Child[]} */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** @param {unknown} error @returns {HTMLElement} */
export const problem = (error) =>
  h("p", { className: "problem", role: "alert" }, withCode(error instanceof Error ? error.message : String(error)));

/** @param {string[]} [texts] @returns {HTMLElement[]} */
export const warnings = (texts = []) => [...new Set(texts)].map((text) => h("p", { className: "warning" }, h("b", {}, "Warning: "), withCode(text)));

/** Names the projects that a view leaves out. @param {Json[]} projects @returns {HTMLElement[]} */
export const missingProjects = (projects) => warnings(projects.filter((p) => p.missing).map((p) => `the project ${p.name} is left out: ${p.missing_reason}`));

/** @param {string} text @param {Child[]} more @returns {HTMLElement} */
export const empty = (text, ...more) => h("p", { className: "empty" }, withCode(text), ...more);

/** @param {string} status @returns {HTMLElement} */
export const badge = (status) => h("span", { className: `badge ${status}` }, status.replace("_", " "));

/** The outcome of a session's run, or what it waits for. @param {Json} session @returns {HTMLElement} */
export const standing = ({ outcome, waiting_for }) => (waiting_for ? h("span", { className: "badge waiting" }, `waiting for ${waiting_for}`) : badge(outcome));

/** Keeps a run with warnings from looking clean in a list. @param {Json} session @returns {Child} */
export const caution = ({ warnings: texts }) =>
  texts.length > 0 && h("span", { className: "badge warned", title: texts.join("\n").replaceAll("`", "") }, plural(texts.length, "warning"));

/** @param {string} title @param {(Child | Child[])[]} children @returns {HTMLElement} */
export const section = (title, ...children) => h("section", {}, h("h2", {}, title), ...children);

/**
 * A table whose rows become cards in a narrow window.
 * @param {string[]} titles
 * @param {(Child | Child[])[][]} rows
 * @param {string[]} [keys] one for each row, by which a redraw knows it again
 * @returns {HTMLElement}
 */
export function table(titles, rows, keys = []) {
  /** @param {Child | Child[]} content @param {number} column */
  const cell = (content, column) => {
    const td = h("td", {}, content);
    td.dataset.title = titles[column];
    return td;
  };
  const head = titles.map((title) => h("th", { scope: "col" }, title));
  const body = rows.map((row) => h("tr", {}, row.map(cell)));
  for (const [i, key] of keys.entries()) body[i].dataset.key = key;
  return h("table", { className: "data" }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** @param {string} name @returns {HTMLElement} */
export const sessionLink = (name) => h("a", { href: `#/sessions/${encodeURIComponent(name)}`, className: "id" }, name);

/** @param {Json} session @returns {Child} */
export const batchLink = ({ batch, project_id, repository }) =>
  batch && (project_id || repository ? h("a", { href: `#/batches/${encodeURIComponent(batch)}?project=${project_id}${repository ? `&repository=${repository}` : ""}` }, batch) : batch);

/** Only an address on the web becomes a link. @param {string} address @returns {Child} */
export const webLink = (address) => (/^https?:\/\//i.test(address) ? h("a", { href: address, target: "_blank", rel: "noreferrer" }, address) : address);

/** A row of terms and values, without those that have no value. @param {Record<string, Child>} pairs @returns {HTMLElement} */
export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  const items = known.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value)));
  return h("dl", { className: "facts" }, items);
}

/** A name of any length, in a table's cell. @param {string} text @returns {Child} */
export const shortened = (text) => text && h("span", { className: "short", title: text }, text);

/** @param {string} text @returns {HTMLElement} */
export const scrolling = (text) => h("pre", { className: "scroll", tabIndex: 0 }, text);
