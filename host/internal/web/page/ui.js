// The pieces that views are made of. Text always goes in as text; only markdown() takes HTML, which the daemon has made safe.

import { post } from "./api.js";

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
const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** @param {unknown} error @returns {HTMLElement} */
export const problem = (error) =>
  h("p", { className: "problem", role: "alert" }, withCode(error instanceof Error ? error.message : String(error)));

/** @param {string} text @param {Child[]} more @returns {HTMLElement} */
export const empty = (text, ...more) => h("p", { className: "empty" }, withCode(text), ...more);

/** @param {string} status @returns {HTMLElement} */
export const badge = (status) => h("span", { className: `badge ${status}` }, status.replace("_", " "));

/** A session's status, or what says more than that. @param {Json} session @returns {HTMLElement} */
export function standing({ status, waiting_for, check_passed }) {
  if (waiting_for) return h("span", { className: "badge waiting" }, `waiting for ${waiting_for}`);
  if (status !== "completed" || check_passed === null) return badge(status);
  return h("span", { className: `badge ${check_passed ? "completed" : "failed"}` }, check_passed ? "check passed" : "check failed");
}

/** @param {string} title @param {(Child | Child[])[]} children @returns {HTMLElement} */
export const section = (title, ...children) => h("section", {}, h("h2", {}, title), ...children);

/** @param {string} label @param {HTMLElement} control @returns {HTMLElement} */
export const field = (label, control) => h("label", {}, h("span", {}, label), control);

/**
 * @param {string} name
 * @param {(string | [string, string])[]} options values, or pairs of value and label
 * @param {string | null} [chosen]
 * @returns {HTMLSelectElement}
 */
export function select(name, options, chosen) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { name },
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** @param {Json[]} projects @returns {[string, string][]} */
export const projectOptions = (projects) => projects.filter((p) => !p.missing).map((p) => [String(p.id), p.name]);

/**
 * A table whose rows become cards in a narrow window.
 * @param {string[]} titles
 * @param {(Child | Child[])[][]} rows
 * @returns {HTMLElement}
 */
export function table(titles, rows) {
  /** @param {Child | Child[]} content @param {number} column */
  const cell = (content, column) => {
    const td = h("td", {}, content);
    td.dataset.title = titles[column];
    return td;
  };
  const head = titles.map((title) => h("th", { scope: "col" }, title));
  const body = rows.map((row) => h("tr", {}, row.map(cell)));
  return h("table", { className: "data" }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/**
 * A form that shows its own errors, cannot be sent twice at once, and is sent by Ctrl-Enter too.
 * @param {string} action the button's label
 * @param {(values: Record<string, string>) => Promise<void>} submit
 * @param {Child[]} children
 * @returns {HTMLFormElement}
 */
export function form(action, submit, ...children) {
  const button = h("button", { className: "primary" }, action);
  const status = h("div");
  const element = h("form", {}, children, status, h("div", { className: "actions" }, button));
  element.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  };
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = true;
    fill(status);
    const values = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(element)));
    await submit(values).catch((error) => fill(status, problem(error)));
    button.disabled = false;
  };
  return element;
}

/** Shows the text at once, and as Markdown when the daemon has rendered it. @param {string} text @returns {HTMLElement} */
export function markdown(text) {
  const element = h("div", { className: "markdown" }, h("pre", { className: "bare" }, text));
  post("/web/markdown", { text }).then(
    ({ html }) => Object.assign(element, { innerHTML: html }),
    () => {}, // too long, so it stays plain
  );
  return element;
}

/** @param {string} name @returns {HTMLElement} */
export const sessionLink = (name) => h("a", { href: `#/sessions/${encodeURIComponent(name)}`, className: "id" }, name);

/**
 * Returns a function that fills an element with what it loads, or with the error, unless a later load has begun.
 * @param {HTMLElement} element
 * @returns {(content: Promise<Child | Child[]>) => Promise<void>}
 */
export function loader(element) {
  let latest = 0;
  return async (content) => {
    const ticket = ++latest;
    const loaded = await content.catch(problem);
    if (ticket === latest) fill(element, loaded);
  };
}

/** @param {number | null} n @returns {string} */
export const count = (n) => (n === null ? "unknown" : n.toLocaleString("en"));

/** @param {number | null} usd @returns {string} */
export const dollars = (usd) => (usd === null ? "unknown" : `$${usd.toFixed(usd < 1 ? 4 : 2)}`);

/** @param {string} time @returns {string} */
export const when = (time) =>
  new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

/** @param {Json} session @returns {string} */
export function took({ started, completed, status }) {
  if (!completed && status !== "running") return "";
  const seconds = Math.max(0, Math.round(((completed ? Date.parse(completed) : Date.now()) - Date.parse(started)) / 1000));
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
