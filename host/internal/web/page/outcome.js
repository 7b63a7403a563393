// What a session's record says, as text and links.

import { count, dollars, took, when } from "./format.js";
import { markdown } from "./markdown.js";
import { batchLink, empty, facts, h, scrolling, section, webLink, withCode } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./ui.js").Child} Child */

/** What one attempt has taken. @param {Json} s @returns {Record<string, Child>} */
export function spendingOf(s) {
  const tokens = s.input_tokens === null ? "unknown" : `${count(s.input_tokens)} in, ${count(s.output_tokens)} out`;
  return {
    Started: when(s.started),
    Time: took(s),
    Tokens: !s.live && tokens,
    Cost: !s.live && dollars(s.cost_usd) + (s.cost_computed ? " (computed)" : ""),
  };
}

/** @param {Json} s the current attempt @param {Json[]} attempts all of its run @returns {HTMLElement} */
export function factsOf(s, attempts) {
  const issue = attempts.find((attempt) => attempt.issue)?.issue;
  const labels = Object.entries(s.labels).map(([key, value]) => `${key}=${value}`);
  return facts({
    Session: s.run_name && h("span", { className: "id" }, attempts[0].name),
    Project: s.project_id !== 0 && s.project_name,
    Batch: batchLink(attempts.find((attempt) => attempt.batch) ?? s),
    Issue: issue && webLink(issue),
    Agent: s.agent,
    Runtime: s.runtime,
    Model: s.model,
    Pool: s.pool && h("a", { href: "#/pools" }, s.pool),
    Worker: s.worker,
    Permission: s.sandbox ? `${s.permission}, in the sandbox` : s.permission,
    By: [s.user, s.host].filter(Boolean).join(" on "),
    Commit: s.commit && h("code", { title: s.commit }, s.commit.slice(0, 12)),
    ...(attempts.length > 1 ? { Started: when(attempts[0].started), "Latest attempt": took(s) } : spendingOf(s)),
    "Quota resets": s.resets_at && when(s.resets_at),
    Labels: labels.join(", "),
  });
}

/** All that comes before the reply. @param {Json} s @returns {Child[]} */
export function verdictOf(s) {
  const next = s.hint && `Next: ${s.hint}`;
  return [
    s.waiting_reason && empty(`Waiting for a worker: ${s.waiting_reason}`),
    s.error && h("p", { className: "problem" }, withCode(`${s.error_kind || s.status}: ${s.error}`), next && h("small", {}, withCode(next))),
    !s.error && next && empty(next),
    s.blocked && section("It is blocked", h("p", { className: "result" }, s.blocked)),
    s.check_passed !== null && checkOf(s),
    s.result && section("Result", h("p", { className: "result" }, s.result)),
  ];
}

/** @param {Json} s @returns {HTMLElement} */
function checkOf(s) {
  const output = s.check_output ? scrolling(s.check_output) : empty("It printed nothing.");
  const edits = /** @type {string[]} */ (s.protected_files).map((path) => h("li", {}, h("code", {}, path)));
  if (edits.length > 0) return section("The check passes only with its own edits to these files", h("ul", {}, edits), output);
  const since = s.outcome === "unchecked" || s.outcome_of && s.check_passed && s.outcome !== "passed" ? " on an earlier state of its files" : "";
  return section(`The check ${s.check_passed ? "passed" : "failed"}${since}`, output);
}

/** What was denied, and how each question has ended. @param {Json} s @returns {Child[]} */
export function denialsOf(s) {
  const denied = /** @type {string[]} */ (s.denied).map((action) => h("li", {}, action.startsWith("by the sandbox: ") ? withCode(action) : h("code", {}, action)));
  const ended = /** @type {Json[]} */ (s.questions).filter((q) => q.answer);
  const answers = ended.map((q) => h("li", {}, h("code", {}, `${q.tool}: ${q.text}`), h("small", {}, q.by ? `${q.answer}, by ${q.by}` : q.answer)));
  const wayOut = s.permission === "edit" ? "a wider permission, or allowed commands among its options" : "a wider permission";
  const advice = s.permission !== "full" && !s.sandbox && s.questions.length === 0 && empty(`A follow-up can have ${wayOut}.`);
  return [
    denied.length > 0 && section(`Denied under ${s.permission}${s.sandbox ? ", in the sandbox" : ""}`, h("ul", {}, denied), advice),
    answers.length > 0 && section("Questions", h("ul", {}, answers)),
  ];
}

/** @param {Json[]} attempts @returns {Child} */
export function filesOf(attempts) {
  const items = [...new Set(attempts.flatMap((s) => s.files))].map((path) => h("li", {}, h("a", { href: `#/sessions?${new URLSearchParams({ file: path })}`, className: "id" }, path)));
  return items.length > 0 && section("Files changed", h("ul", { className: "paths" }, items));
}

/** @param {string} title @param {string} text @returns {Child} */
export const promptOf = (title, text) => text && section(title, h("pre", { className: "bare scroll", tabIndex: 0 }, text));

/** @param {Json} s @returns {HTMLElement} */
export function replyOf(s) {
  if (!s.output) return section("Reply", empty(s.live ? "The reply comes when the run ends." : "There was no reply."));
  return section("Reply", s.structured ? scrolling(s.output) : markdown(s.output));
}
