// An attempt's events, as they happen.

import { sessionPath, stream } from "./api.js";
import { clip, count } from "./format.js";
import { sleep } from "./live.js";
import { empty, fill, h, section, withCode } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

const mostEntries = 500;
const longestText = 400;

/**
 * @param {Json} s
 * @param {{signal: AbortSignal, onChange: () => Promise<void>}} view onChange is told of an event that changes the record
 * @returns {HTMLElement}
 */
export function timeline(s, { signal, onChange }) {
  const earlier = h("div");
  const list = h("ol", { className: "timeline", tabIndex: 0 });
  /** @type {Json[]} */
  let waiting = [];
  let entries = 0;
  /** Adds what has arrived in one go, so that a long history costs only its tail. */
  function flush() {
    const atEnd = list.scrollTop + list.clientHeight >= list.scrollHeight - 8;
    list.append(...waiting.slice(-mostEntries).map(entry));
    if (waiting.some((event) => event.question)) onChange();
    entries += waiting.length;
    waiting = [];
    while (list.childElementCount > mostEntries) list.firstChild?.remove();
    if (entries > mostEntries) fill(earlier, empty(`\`apx session logs ${s.id}\` has the ${count(entries - mostEntries)} before these.`));
    if (atEnd) list.scrollTop = list.scrollHeight;
  }

  let seen = 0;
  /** Tells whether the attempt has ended. The stream would go on with the attempts after it. @param {AbortSignal} signal */
  async function read(signal) {
    let number = 0;
    for await (const event of stream(`${sessionPath(s.name)}/events`, { signal })) {
      number++;
      if (event.type === "end" || event.id !== s.id) {
        await onChange();
        return true;
      }
      if (number > seen && (event.text || event.failed) && waiting.push(event) === 1) setTimeout(flush, 30);
      seen = Math.max(seen, number);
    }
    return false;
  }

  // A browser allows six connections to one host, so a tab that is out of sight lets go of its own.
  async function follow() {
    for (let ended = false; !ended && !signal.aborted; await sleep(1000)) {
      if (document.hidden) continue;
      const hidden = new AbortController();
      const either = AbortSignal.any([signal, hidden.signal]);
      document.addEventListener("visibilitychange", () => hidden.abort(), { signal: either });
      ended = await read(either).catch(() => false); // the session's view reports a daemon that does not answer
    }
  }

  follow();
  return section("Timeline", earlier, list);
}

/** @param {Json} event @returns {HTMLElement} */
function entry(event) {
  /** @type {Record<string, string>} */
  const labels = {
    tool: event.tool,
    tool_result: event.exit_code ? `exit ${event.exit_code}` : event.failed ? "failed" : "output",
    retry: `retry (${event.kind})`,
    notice: "notice",
    question: `asks to use ${event.tool}`,
    answer: [event.answer, event.by].filter(Boolean).join(", by "),
  };
  const label = labels[event.type];
  const time = h("time", {}, new Date(event.time).toLocaleTimeString([], { hour12: false }));
  return h("li", { className: event.failed ? "notice" : event.type }, time, h("div", {}, label && h("b", {}, label), event.type === "notice" ? h("span", {}, withCode(event.text)) : expandable(event.text ?? "")));
}

/** @param {string} text @returns {HTMLElement} */
function expandable(text) {
  const element = h("span", {}, clip(text, longestText));
  if (text.length > longestText) element.append(" ", h("button", { className: "plain", onclick: () => fill(element, text) }, "Show all"));
  return element;
}
