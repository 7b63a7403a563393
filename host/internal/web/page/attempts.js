// The attempts of a run, each of which can be unfolded and read.

import { get, post, sessionPath } from "./api.js";
import { dollars, partly } from "./format.js";
import { action } from "./forms.js";
import { onceAnswered, part, update } from "./live.js";
import { denialsOf, promptOf, replyOf, spendingOf, verdictOf } from "./outcome.js";
import { timeline } from "./timeline.js";
import { caution, empty, facts, fill, h, problem, section, sessionLink, standing, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./ui.js").Child} Child */
/** @typedef {{signal: AbortSignal, onChange: () => Promise<void>}} View */

/** @type {Record<string, string>} */
const relations = { follow_up: "follow-up", fallback: "fallback", handoff: "hand-off", retry: "retry" };

/**
 * @param {string} named the attempt in the address
 * @param {View} view
 * @returns {{element: HTMLElement, draw: (run: Json) => void}}
 */
export function attemptList(named, view) {
  const list = h("ol", { className: "chain" });
  const total = h("p");
  const element = section("Attempts", list, total);
  /** @type {Map<string, ReturnType<typeof item>>} */
  const items = new Map();

  /** @param {Json} run */
  function draw({ attempts, current }) {
    element.hidden = attempts.length < 2;
    for (const s of attempts) {
      // An earlier turn that has an outcome of its own is what a link to it was meant to show.
      const shown = items.get(s.name) ?? item(s.name === named && s.name !== current.name && !s.outcome_of, view);
      if (!items.has(s.name)) list.append(shown.element);
      items.set(s.name, shown);
      shown.draw(s, s.name === current.name);
    }
    const costs = /** @type {Json[]} */ (attempts).flatMap((s) => s.cost_usd ?? []);
    const sum = costs.length > 0 ? costs.reduce((a, b) => a + b) : null;
    update(total, `Total cost: ${partly(dollars(sum), attempts.length - costs.length)}`);
  }
  return { element, draw };
}

/** @param {boolean} open @param {View} view */
function item(open, view) {
  const title = h("summary");
  const content = part();
  const details = h("details", { open }, title, content.element);
  return {
    element: h("li", {}, details),
    /** @param {Json} s @param {boolean} isCurrent */
    draw(s, isCurrent) {
      const cost = s.cost_usd !== null && `, ${dollars(s.cost_usd)}`;
      const note = h("small", {}, `${relations[s.relation] ?? "first run"} on ${s.runtime}`, s.error_kind && ` (${s.error_kind})`, cost);
      update(title, h(isCurrent ? "b" : "span", { className: "id" }, s.name), standing({ ...s, outcome: s.own_outcome }), caution(s), note);
      const load = () => details.open && content.draw([s.live, s.own_outcome, isCurrent], () => detailOf(s, isCurrent, view));
      details.ontoggle = load;
      load();
    },
  };
}

/** @param {Json} listed @param {boolean} isCurrent @param {View} view @returns {Child} */
function detailOf(listed, isCurrent, view) {
  if (listed.apart) return empty("It is part of another run: ", sessionLink(listed.name));
  const path = sessionPath(listed.name);
  const element = h("div", { className: "attempt" }, empty("Loading…"));
  const notice = h("div");
  const withdraw = action({ label: "Cancel this message", busy: "Cancelling…", notice }, () => post(`${path}/cancel`, {}).then(view.onChange));

  /** @param {Json} s */
  function draw(s) {
    const start = [facts(spendingOf(s)), ...warnings(s.warnings), promptOf("Prompt", s.prompt)];
    if (isCurrent) return start; // The view has the rest.
    if (listed.live) return [...start, listed.waiting_for && withdraw, notice];
    // The hint is for the latest attempt, and a later one has overtaken it.
    return [...start, ...verdictOf({ ...s, hint: "" }), replyOf(s), ...denialsOf(s), timeline(s, view)];
  }
  onceAnswered(() => get(path, view.signal)).then((s) => fill(element, draw(s)), (error) => fill(element, problem(error)));
  return element;
}
