// Keeping what is shown up to date, without taking the selection or the focus from the user.

import { Outage } from "./api.js";
import { fill, h, problem } from "./ui.js";

/** @typedef {import("./ui.js").Child} Child */

/** @param {number} milliseconds @returns {Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Calls refresh again and again while the tab is in sight.
 * @param {number} interval
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} refresh
 * @param {{evenHidden?: boolean}} options evenHidden is for what the tab's title tells of
 */
export async function poll(interval, signal, refresh, { evenHidden = false } = {}) {
  for (await sleep(interval); !signal.aborted; await sleep(interval)) {
    if (evenHidden || !document.hidden) await refresh();
  }
}

/**
 * Waits out an outage, for a part that is loaded only once. The view's own poll tells of the outage meanwhile.
 * @template T
 * @param {() => Promise<T>} load
 * @returns {Promise<T>}
 */
export async function onceAnswered(load) {
  for (; ; await sleep(1000)) {
    try {
      return await load();
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
    }
  }
}

/** @param {Node | undefined} node @returns {string | undefined} */
const keyOf = (node) => (node instanceof HTMLElement ? node.dataset.key : undefined);

/** Gives shown the children of wanted, and keeps each node that is right already. @param {Node} shown @param {Node} wanted */
function mend(shown, wanted) {
  const nodes = [...wanted.childNodes];
  const keys = new Set(nodes.map(keyOf));
  for (const old of [...shown.childNodes]) {
    if (!keys.has(keyOf(old))) old.remove();
  }
  for (const [i, node] of nodes.entries()) {
    const old = shown.childNodes[i];
    if (!old || keyOf(old) !== keyOf(node)) shown.insertBefore(node, old ?? null);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) mend(old, node);
    else old.replaceWith(node);
  }
  while (shown.childNodes.length > nodes.length) shown.lastChild?.remove();
}

/**
 * Like fill, but it changes only what differs. A node that stays keeps its old handlers, so this is for text and links.
 * @param {HTMLElement} element
 * @param {(Child | Child[])[]} children
 */
export const update = (element, ...children) => mend(element, h("div", {}, ...children));

/**
 * Returns a function that updates an element with what it loads, or with the error, unless a later load has begun.
 * @param {HTMLElement} element
 * @returns {(content: Promise<Child | Child[]>) => Promise<void>}
 */
export function loader(element) {
  let latest = 0;
  return async (content) => {
    const ticket = ++latest;
    const loaded = await content.catch(problem);
    if (ticket === latest) update(element, loaded);
  };
}

/**
 * A place for controls, which is made anew only when the state that it shows has changed.
 * @returns {{element: HTMLElement, draw: (state: unknown, make: () => Child | Child[]) => void}}
 */
export function part() {
  const element = h("div");
  let drawn = "";
  return {
    element,
    draw(state, make) {
      const wanted = JSON.stringify([state]);
      if (wanted !== drawn) fill(element, make());
      drawn = wanted;
    },
  };
}
