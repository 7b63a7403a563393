// One answer of the super-agent, drawn from the lines of its stream.

import { post } from "./api.js";
import { toolCall } from "./call.js";
import { allowOr } from "./forms.js";
import { markdown } from "./markdown.js";
import { empty, fill, h, problem, warnings } from "./ui.js";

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
 * @param {AbortSignal} signal tells that the conversation has been forgotten
 * @returns {{element: HTMLElement, add: (line: Json) => void, end: () => void}}
 */
export function narrator(turn, save, signal) {
  const element = h("div", { className: "theirs" });
  /** @type {HTMLElement | undefined} */
  let text;
  /** @type {ReturnType<typeof toolCall> | undefined} */
  let call;
  let closeQuestion = () => {};

  /** Ends the text or the question that came last. */
  function moveOn() {
    text?.replaceWith(markdown(text.textContent ?? ""));
    text = undefined;
    closeQuestion();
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
        call = toolCall(line, signal);
        element.append(call.element);
        break;
      case "session":
      case "tool_result":
        call?.learn(line);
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
    if (line.type === "session") call?.follow();
    if (line.type === "text" && last?.type === "text") {
      last.text += line.text;
      return;
    }
    turn.lines.push(line);
    save();
  }

  function end() {
    moveOn();
    const ending = turn.lines.at(-1)?.type;
    if (ending === "final") return;
    if (ending !== "error") element.append(empty("Stopped."));
    element.append(h("p", { className: "empty while-going" }, "A run that it had started goes on."));
  }

  for (const line of turn.lines) show(line);
  // Only the last call can have been cut off before its run had ended.
  call?.follow();
  return { element, add, end };
}
