// A run's open questions. A click must reach only the question that was in that place when the person decided.

import { post } from "./api.js";
import { allowOr } from "./forms.js";
import { settler } from "./settle.js";
import { fill, h } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** For at least so many milliseconds the questions that have ended keep their places. */
const lingering = 10_000;

/**
 * A question that ends keeps its place and a new one goes below it, so that none takes the place of another.
 * @param {string} path the run's, as sessionPath gives it
 * @returns {{element: HTMLElement, draw: (questions: Json[], asker?: string) => void}} draw leaves out those that have an answer,
 *   and takes the path of the attempt that asks if that may be a follow-up
 */
export function openQuestions(path) {
  const element = h("div", { className: "questions" });
  /** @type {Map<string, ReturnType<typeof card>>} */
  const cards = new Map();
  let lastInUse = 0;
  let frame = 0;

  function watch() {
    cancelAnimationFrame(frame);
    const now = performance.now();
    for (const shown of cards.values()) shown.settle(now);
    if (element.matches(":hover, :has(.asking)")) lastInUse = now;
    if (now - lastInUse > lingering) {
      cards.clear();
      fill(element);
    }
    if (element.isConnected && cards.size > 0) frame = requestAnimationFrame(watch);
  }
  new ResizeObserver(() => requestAnimationFrame(watch)).observe(element);

  /** @param {Json[]} questions @param {string} asker */
  function draw(questions, asker = path) {
    const open = new Map(questions.filter((q) => !q.answer).map((q) => [JSON.stringify([q.id, q.tool, q.text]), q]));
    for (const [key, shown] of cards) {
      if (!open.has(key)) shown.close();
    }
    for (const [key, q] of open) {
      if (cards.get(key)?.isOpen()) continue;
      const added = card(asker, q);
      cards.set(key, added);
      element.append(added.element);
    }
  }
  return { element, draw };
}

/** The answer names its question, since the run may have another by then. @param {string} path @param {Json} q */
function card(path, q) {
  const title = h("h2", {}, `It asks to use ${q.tool}`);
  let said = "";
  const buttons = allowOr("Deny", async (allow) => {
    await post(`${path}/answer`, { question: q.id, answer: allow ? "allow" : "deny" });
    said = allow ? "Allowed." : "Denied.";
    return said;
  });
  const element = h("section", { className: "asking" }, title, h("pre", {}, q.text), buttons);
  const isOpen = () => element.classList.contains("asking");
  return {
    element,
    isOpen,
    settle: settler(element, buttons),
    close() {
      if (!isOpen()) return;
      element.style.minHeight = `${element.getBoundingClientRect().height}px`;
      element.classList.replace("asking", "asked");
      fill(title, `It asked to use ${q.tool}`);
      fill(buttons, said || "This question is no longer open.");
    },
  };
}
