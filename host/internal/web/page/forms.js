// Controls, and the forms that they are in.

import { recall, remember } from "./storage.js";
import { fill, h, problem } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./ui.js").Child} Child */
/** @typedef {string | [string, string]} Option a value, or a value and its label */
/** @typedef {Record<string, string>} Values */

/** @param {string} label @param {HTMLElement} control @returns {HTMLElement} */
export const field = (label, control) => h("label", {}, h("span", {}, label), control);

/** @param {string} name @param {string} label @returns {HTMLElement} */
export const checkbox = (name, label) => h("label", { className: "check" }, h("input", { type: "checkbox", name }), label);

/**
 * Replaces a select's options. A choice that is not among them stays, and is marked, so that no other takes its place unseen.
 * @param {HTMLSelectElement} element
 * @param {Option[]} options
 * @param {string | null} [chosen]
 * @returns {HTMLSelectElement}
 */
export function offer(element, options, chosen) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (chosen && !pairs.some(([value]) => value === chosen)) pairs.push([chosen, `${chosen} (not available)`]);
  const choices = pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return fill(element, choices);
}

/** @param {string} name @param {Option[]} options @param {string | null} [chosen] @returns {HTMLSelectElement} */
export const select = (name, options, chosen) => offer(h("select", { name }), options, chosen);

/** @param {Json[]} projects @returns {[string, string][]} */
export const projectOptions = (projects) => projects.filter((p) => !p.missing).map((p) => [String(p.id), p.name]);

/** For a view of one project or of none. Choosing a project that cannot be read shows why. @param {Json[]} projects @returns {Option[]} */
export function scopeOptions(projects) {
  /** @type {Option[]} */
  const unreadable = projects.filter((p) => p.missing).map((p) => [String(p.id), `${p.name} (cannot be read)`]);
  return [...projectOptions(projects), ["0", "No project"], ...unreadable];
}

/** @param {HTMLFormElement} element @returns {Values} */
export const valuesOf = (element) => /** @type {Values} */ (Object.fromEntries(new FormData(element)));

/**
 * A form that shows its own errors, cannot be sent twice at once, and is sent by Ctrl-Enter too.
 * Enter alone does not send one that has a text box, whose text may be half written.
 * @param {string} label the button's
 * @param {(values: Values) => Promise<void>} submit
 * @param {Child[]} children
 * @returns {HTMLFormElement}
 */
export function form(label, submit, ...children) {
  const button = h("button", { className: "primary" }, label);
  const status = h("div");
  const element = h("form", {}, children, status, h("div", { className: "actions" }, button));
  element.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    if (event.target instanceof HTMLInputElement && element.querySelector("textarea")) event.preventDefault();
    if (event.ctrlKey || event.metaKey) element.requestSubmit();
  };
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = true;
    fill(status);
    await submit(valuesOf(element)).catch((error) => fill(status, problem(error)));
    button.disabled = false;
  };
  return element;
}

/**
 * Puts back what was typed into a form, and from now on remembers it under the key. Selects get theirs from whoever offers the options.
 * @param {string} key
 * @param {HTMLFormElement} element
 * @returns {HTMLFormElement}
 */
export function withDraft(key, element) {
  for (const [name, value] of Object.entries(/** @type {Values} */ (recall(key) ?? {}))) {
    const control = element.elements.namedItem(name);
    if (!value || !(control instanceof HTMLElement)) continue;
    if (control instanceof HTMLInputElement && control.type === "checkbox") control.checked = true;
    else if (!(control instanceof HTMLSelectElement)) Object.assign(control, { value });
    control.closest("details")?.toggleAttribute("open", true); // no option may apply unseen
  }
  element.addEventListener("input", () => remember(key, valuesOf(element)));
  return element;
}

/**
 * A handler that ignores the second half of a double click, which may land on a button that has only just appeared.
 * @param {() => unknown} act
 * @returns {(event: MouseEvent) => void}
 */
const onFirstClick = (act) => (event) => {
  if (event.detail < 2) act();
};

/**
 * A button that says what it is doing until that is done, and shows a failure in notice.
 * @param {{label: string, busy: string, notice: HTMLElement, className?: string}} looks
 * @param {() => Promise<unknown>} act
 * @returns {HTMLButtonElement}
 */
export function action({ label, busy, notice, className = "" }, act) {
  const button = h("button", { type: "button", className }, label);
  button.onclick = onFirstClick(async () => {
    fill(notice);
    fill(button, busy).disabled = true;
    await act().catch((error) => fill(notice, problem(error)));
    fill(button, label).disabled = false;
  });
  return button;
}

/**
 * Allow and its opposite. The first click counts, and the buttons give way to what answer returns.
 * @param {string} refusal the second button's label
 * @param {(allow: boolean) => Promise<string>} answer
 * @returns {HTMLElement}
 */
export function allowOr(refusal, answer) {
  const notice = h("div");
  const buttons = [h("button", { className: "primary" }, "Allow"), h("button", {}, refusal)];
  for (const button of buttons) button.onclick = onFirstClick(() => choose(button === buttons[0]));
  const element = h("div", { className: "actions" }, buttons, notice);
  /** @param {boolean} allow */
  async function choose(allow) {
    for (const button of buttons) button.disabled = true;
    try {
      fill(element, await answer(allow));
    } catch (error) {
      fill(notice, problem(error));
      for (const button of buttons) button.disabled = false;
    }
  }
  return element;
}
