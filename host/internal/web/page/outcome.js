// What a session's record says, as text and links.

import { count, dollars, partly, took, when } from "./format.js";
import { badge, batchLink, caution, empty, facts, h, scrolling, section, sessionLink, standing } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./ui.js").Child} Child */

/** @type {Record<string, string>} */
const relations = { follow_up: "follow-up", fallback: "fallback", handoff: "hand-off", retry: "retry" };

/** @param {Json} s @returns {HTMLElement} */
export function factsOf(s) {
  const tokens = s.input_tokens === null ? "unknown" : `${count(s.input_tokens)} in, ${count(s.output_tokens)} out`;
  const labels = Object.entries(s.labels).map(([key, value]) => `${key}=${value}`);
  return facts({
    Session: s.run_name && h("span", { className: "id" }, s.name),
    Project: s.project_id !== 0 && s.project_name,
    Batch: batchLink(s),
    Agent: s.agent,
    Runtime: s.runtime,
    Model: s.model,
    Pool: s.pool && h("a", { href: "#/pools" }, s.pool),
    Worker: s.worker,
    Permission: s.sandbox ? `${s.permission}, in the sandbox` : s.permission,
    Started: when(s.started),
    By: [s.user, s.host].filter(Boolean).join(" on "),
    Commit: s.commit && h("code", { title: s.commit }, s.commit.slice(0, 12)),
    Time: took(s),
    Tokens: !s.live && tokens,
    Cost: !s.live && dollars(s.cost_usd) + (s.cost_computed ? " (computed)" : ""),
    "Quota resets": s.resets_at && when(s.resets_at),
    Labels: labels.join(", "),
  });
}

/** All that comes before the reply. @param {Json} s @param {Json} [successor] @returns {Child[]} */
export function verdictOf(s, successor) {
  const next = successor ? [`${successor.runtime} took over as `, sessionLink(successor.name)] : s.hint && `Next: ${s.hint}`;
  return [
    s.waiting_reason && empty(`Waiting for a worker: ${s.waiting_reason}`),
    s.error && h("p", { className: "problem" }, `${s.error_kind || s.status}: ${s.error}`, next && h("small", {}, next)),
    !s.error && !successor && next && empty(next),
    s.blocked && section("It is blocked", h("p", { className: "result" }, s.blocked)),
    s.check_passed !== null && checkOf(s, successor),
    s.result && section("Result", h("p", { className: "result" }, s.result)),
  ];
}

/** @param {Json} s @param {Json} [successor] @returns {HTMLElement} */
function checkOf(s, successor) {
  const output = s.check_output ? scrolling(s.check_output) : empty("It printed nothing.");
  const edits = /** @type {string[]} */ (s.protected_files).map((path) => h("li", {}, h("code", {}, path)));
  if (edits.length > 0) return section("The check passes only with its own edits to these files", h("ul", {}, edits), output);
  const since = s.outcome === "unchecked" || s.outcome_of && s.check_passed && s.outcome !== "passed" ? " on an earlier state of its files" : "";
  return section(`The check ${s.check_passed ? "passed" : "failed"}${since}`, output, successor && empty("It was tried again as ", sessionLink(successor.name)));
}

/** What was denied, and how each question has ended. @param {Json} s @returns {Child[]} */
export function denialsOf(s) {
  const denied = /** @type {string[]} */ (s.denied).map((action) => h("li", {}, h("code", {}, action)));
  const ended = /** @type {Json[]} */ (s.questions).filter((q) => q.answer);
  const answers = ended.map((q) => h("li", {}, h("code", {}, `${q.tool}: ${q.text}`), h("small", {}, q.by ? `${q.answer}, by ${q.by}` : q.answer)));
  const wayOut = s.permission === "edit" ? "a wider permission, or allowed commands among its options" : "a wider permission";
  const advice = s.permission !== "full" && !s.sandbox && s.questions.length === 0 && empty(`A follow-up can have ${wayOut}.`);
  return [
    denied.length > 0 && section(`Denied under ${s.permission}${s.sandbox ? ", in the sandbox" : ""}`, h("ul", {}, denied), advice),
    answers.length > 0 && section("Questions", h("ul", {}, answers)),
  ];
}

/** @param {Json} s @returns {Child} */
export function filesOf(s) {
  const items = /** @type {string[]} */ (s.files).map((path) => h("li", {}, h("a", { href: `#/sessions?${new URLSearchParams({ file: path })}`, className: "id" }, path)));
  return items.length > 0 && section("Files changed", h("ul", { className: "paths" }, items));
}

/** @param {Json[]} chain @param {Json} current @returns {Child} */
export function chainOf(chain, current) {
  if (chain.length < 2) return null;
  const items = chain.map((s) => {
    const name = s.name === current.name ? h("b", { className: "id" }, s.name) : sessionLink(s.name);
    const cost = s.cost_usd !== null && `, ${dollars(s.cost_usd)}`;
    return h("li", {}, name, s.outcome_of ? badge(s.check_passed === false ? "check_failed" : s.status) : standing(s), caution(s), h("small", {}, `${relations[s.relation] ?? "first run"} on ${s.runtime}`, s.error_kind && ` (${s.error_kind})`, cost));
  });
  const costs = chain.flatMap((s) => s.cost_usd ?? []);
  const total = costs.length > 0 ? costs.reduce((sum, cost) => sum + cost) : null;
  return section("Chain", h("ol", { className: "chain" }, items), h("p", {}, `Total cost: ${partly(dollars(total), chain.length - costs.length)}`));
}
