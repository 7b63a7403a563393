// One answer of the super-agent, drawn from the lines of its stream.

import { post } from "./api.js";
import { allowOr } from "./forms.js";
import { markdown } from "./markdown.js";
import { empty, fill, h, problem, sessionLink, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {{prompt: string, lines: Json[]}} Turn */

/** Leaves of a line what is shown, since a tab has little room to keep it in. @param {Json} line @returns {Json} */
function essence(line) {
  const { type, result } = line;
  if (type === "tool_start") return { type, tool: line.tool, runtime: line.args?.runtime };
  if (type === "final") return { type, warnings: result.warnings };
  if (type !== "tool_result") return line;
  const { apc_session, runtime } = result;
  const remarks = [...(result.fell_back ?? []), ...(result.warnings ?? [])];
  return { type, apc_session, runtime, outcome: result.error ?? result.outcome ?? result.status ?? "done", warnings: remarks };
}

/**
 * Draws the lines that a turn has, and adds each new one to it.
 * @param {Turn} turn
 * @param {() => void} save
 * @returns {{element: HTMLElement, add: (line: Json) => void, end: () => void}}
 */
export function narrator(turn, save) {
  const element = h("div", { className: "theirs" });
  /** @type {HTMLElement | undefined} */
  let text;
  /** @type {Json} */
  let call = {};
  let callLine = h("p");
  let closeQuestion = () => {};

  /** Ends the text or the question that came last. */
  function moveOn() {
    text?.replaceWith(markdown(text.textContent ?? ""));
    text = undefined;
    closeQuestion();
  }

  /** After a fallback, the result names another session and runtime than the start did. @param {Json} news */
  function updateCall({ tool = call.tool, runtime = call.runtime, apc_session = call.apc_session, outcome }) {
    call = { tool, runtime, apc_session };
    fill(callLine, h("b", {}, tool), runtime && ` on ${runtime}`, apc_session && [" · ", sessionLink(apc_session)], outcome && ` · ${outcome}`);
  }

  /** @param {Json} line */
  function ask(line) {
    const place = h("div");
    /** @param {boolean} allow */
    async function answer(allow) {
      await post(`/confirmations/${line.id}`, { allow });
      line.said = allow ? "Allowed." : "Refused.";
      fill(place, line.said); // the next line may have come first, and closed the question
      save();
      return line.said;
    }
    closeQuestion = () => fill(place, line.said ?? "This question is no longer open.");
    element.append(h("pre", {}, line.question), fill(place, allowOr("Refuse", answer)));
  }

  /** @param {Json} line */
  function show(line) {
    if (line.type !== "text") moveOn();
    switch (line.type) {
      case "text":
        text ??= element.appendChild(h("pre", { className: "bare" }));
        text.append(line.text);
        break;
      case "tool_start":
        call = {};
        callLine = element.appendChild(h("p", { className: "call" }));
        updateCall(line);
        break;
      case "session":
      case "tool_result":
        updateCall(line);
        break;
      case "confirm":
        ask(line);
        break;
      case "error":
        element.append(problem(line.error));
    }
    element.append(...warnings(line.warnings));
  }

  /** @param {Json} received */
  function add(received) {
    const line = essence(received);
    const last = turn.lines.at(-1);
    show(line);
    if (line.type === "text" && last?.type === "text") {
      last.text += line.text;
      return;
    }
    turn.lines.push(line);
    save();
  }

  function end() {
    moveOn();
    if (!["final", "error"].includes(turn.lines.at(-1)?.type)) element.append(empty("Stopped. A run that it had started goes on."));
  }

  for (const line of turn.lines) show(line);
  return { element, add, end };
}
