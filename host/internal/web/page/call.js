// One tool call of the super-agent, with the run that it has started.

import { get, Outage, sessionPath } from "./api.js";
import { sleep, update } from "./live.js";
import { openQuestions } from "./questions.js";
import { noteWait } from "./title.js";
import { h, sessionLink, standing, withCode } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/**
 * @param {Json} start the line that has begun it
 * @param {AbortSignal} signal
 * @returns {{element: HTMLElement, learn: (news: Json) => void, follow: () => void}} follow keeps up with its run, if it has one, until that ends
 */
export function toolCall(start, signal) {
  const line = h("p", { className: "call" });
  const element = h("div", {}, line);
  let known = start;
  let isFollowed = false;

  /** After a fallback or a retry, the news names another session, and perhaps another runtime. @param {Json} news */
  function learn({ runtime = known.runtime, apc_session = known.apc_session, outcome, waiting_for }) {
    known = { runtime, apc_session, outcome };
    const word = outcome === "running" ? [standing({ outcome, waiting_for })] : outcome && withCode(outcome);
    update(line, h("b", {}, start.tool), runtime && ` on ${runtime}`, apc_session && [" · ", sessionLink(apc_session)], word && [" · ", ...word]);
    element.classList.toggle("going", Boolean(apc_session) && (outcome ?? "running") === "running");
  }

  const isGoing = () => element.classList.contains("going") && !signal.aborted;

  /** It also looks while the tab is out of sight, since that is when the title matters. */
  async function follow() {
    if (isFollowed || !isGoing()) return;
    isFollowed = true;
    const path = sessionPath(known.apc_session);
    const questions = openQuestions(path);
    element.append(questions.element);
    for (; isGoing(); await sleep(1000)) {
      const s = await get(path, signal).catch((error) => error);
      if (s instanceof Outage || !isGoing()) continue;
      if (s instanceof Error) {
        learn({ outcome: s.message });
        break;
      }
      const latest = s.latest ?? s;
      learn({ runtime: latest.runtime, apc_session: s.fallback || s.name, outcome: latest.outcome, waiting_for: latest.waiting_for });
      questions.draw(latest.questions);
      noteWait(element, latest.waiting_for);
    }
    questions.draw([]);
    noteWait(element, "");
  }

  learn(start);
  return { element, learn, follow };
}
