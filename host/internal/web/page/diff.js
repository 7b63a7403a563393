// A worktree's change: file by file, and the ways to apply it.

import { get, post, sessionPath } from "./api.js";
import { clip, count, plural } from "./format.js";
import { action, field, form } from "./forms.js";
import { onceAnswered } from "./live.js";
import { badge, empty, fill, h, problem, section, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./ui.js").Child} Child */

// The limits keep the view quick, whatever a run has written.
const mostFiles = 500;
/** The files after these are folded away, so that the follow-up form below stays within reach. */
const filesListed = 20;
const mostLines = 2000;
const longestLine = 1000;
/** So many of the files with at most fewLines are open at first. */
const filesOpened = 3;
const fewLines = 200;

/** The lines that only repeat a file's name. With the flag m, ^ would also match after U+2028. */
const headers = /(?<=^|\n)(diff --git [^\n]*\n|index [^\n]*\n(--- [^\n]*\n\+\+\+ [^\n]*\n)?)/g;

/** @type {Record<string, string>} */
const lineKinds = { "+": "added", "-": "removed", "@": "hunk" };

/**
 * @param {Json} s
 * @param {{state?: string, notice?: HTMLElement}} visit what outlasts each new section: the state of the files in the first diff, and the place of a refusal
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function changes(s, visit, signal) {
  const path = sessionPath(s.name);
  visit.notice ??= h("div", { role: "status" });
  const { notice } = visit;
  // A report or a button of the section before was for another diff.
  if (!notice.querySelector(".problem")) fill(notice);
  notice.querySelector("button")?.remove();
  const content = h("div", {}, empty("Loading…"), notice);
  /** The state of the files on screen, which is all that a button here may apply. */
  let shown = "";

  /** @param {Json} body */
  async function apply(body) {
    try {
      const applied = await post(`${path}/apply`, { ...body, state: shown });
      fill(notice, warnings(applied.warnings), report(applied));
      await load();
    } catch (error) {
      const refusal = /** @type {Json | undefined} */ (/** @type {Error} */ (error).cause);
      const canMark = refusal?.conflicts && !refusal.in_the_way && !body.branch && !body.conflicts;
      const mark = action({ label: "Apply with conflict markers", busy: "Applying…", notice }, () => apply({ conflicts: true }));
      const advice = refusal?.in_the_way && empty("Move those out of the way, and apply again.");
      fill(notice, warnings(refusal?.warnings), problem(error), advice, canMark && content.isConnected && mark);
      // A redraw empties the branch's form, so it is done only if the worktree has changed.
      const review = await get(`${path}/files`, signal).catch(() => null);
      if (review && review.state !== shown) fill(content, draw(review));
    }
  }

  /** @param {Json} review @returns {Child[]} */
  function controls({ unapplied, branched }) {
    const toFiles = action({ label: "Apply", busy: "Applying…", notice, className: "primary" }, () => apply({}));
    const names = [field("New branch", h("input", { name: "branch", required: true })), field("Commit message", h("input", { name: "message", placeholder: "The run's name or prompt" }))];
    const toBranch = h("details", {}, h("summary", {}, "Apply to a branch"), form("Create branch", apply, ...names));
    const state = unapplied.length > 0 ? [toFiles, `${plural(unapplied.length, "file")} to bring into your files.`] : "All of it has been applied to your files.";
    return [h("p", { className: "actions" }, state), branched && empty("It has been put on a branch."), toBranch];
  }

  /** @param {Json} review @returns {Child[]} */
  function draw(review) {
    shown = review.state;
    visit.state ??= shown;
    const news = warnings(shown === visit.state ? [] : ["the worktree has changed since this page first showed its diff, and this is the new one"]);
    const notes = warnings(review.warnings);
    if (review.files.length + review.unapplied.length === 0) return [...news, ...notes, notes.length === 0 && empty("The run changed nothing."), notice];
    // The buttons come first, so that they do not move under the pointer as the files load.
    return [...news, ...notes, ...controls(review), notice, ...fileList(s, review, linesOf)];
  }

  /** @param {string} file @returns {Promise<Child[]>} */
  async function linesOf(file) {
    const diff = await onceAnswered(() => get(`${path}/diff?${new URLSearchParams({ file })}`, signal));
    if (diff.state === shown) return patchOf(s, diff);
    // It does not redraw by itself, since a run that is still writing would keep it redrawing.
    return [problem("The worktree has changed since this list was drawn."), action({ label: "Show the new diff", busy: "Loading…", notice }, load)];
  }

  const load = async () => fill(content, await onceAnswered(() => get(`${path}/files`, signal)).then(draw, (error) => [notice, problem(error)]));
  load();
  return section("Diff", content);
}

/** @param {Json} applied @returns {HTMLElement} */
function report({ files, conflicts, branch, commit }) {
  if (conflicts.length > 0) return problem(`Applied, with conflicts for you to resolve in:\n${conflicts.join("\n")}`);
  return h("p", {}, branch ? `The branch ${branch} has it, as ${commit.slice(0, 12)}.` : `Applied: ${plural(files.length, "file")} changed.`);
}

/** @param {Json} s @param {Json} review @param {(file: string) => Promise<Child[]>} linesOf @returns {Child[]} */
function fileList(s, review, linesOf) {
  const files = /** @type {Json[]} */ (review.files);
  const unapplied = new Set(review.unapplied);
  const opened = files.filter((file) => !file.binary && file.added + file.removed <= fewLines).slice(0, filesOpened);
  const items = files.slice(0, mostFiles).map((file) => {
    const size = file.binary ? "binary or over 4 MiB" : `+${count(file.added)} −${count(file.removed)}`;
    const title = h("summary", {}, h("code", {}, file.path), h("small", {}, size), !unapplied.has(file.path) && badge("applied"));
    const lines = h("div", {}, empty("Loading…"));
    const item = h("details", { className: "changed", open: opened.includes(file) }, title, lines);
    item.ontoggle = async () => item.open && fill(lines, await linesOf(file.path).catch(problem));
    return item;
  });
  if (files.length <= filesListed) return items;
  const title = h("summary", {}, plural(files.length - filesListed, "more file"));
  const rest = files.length > mostFiles && empty(`\`apx session diff ${s.id}\` has ${plural(files.length - mostFiles, "more file")}.`);
  return [...items.slice(0, filesListed), h("details", {}, title, items.slice(filesListed), rest)];
}

/** @param {Json} s @param {Json} diff @returns {Child[]} */
function patchOf(s, { patch, truncated }) {
  // A carriage return within a line would be invisible, though some languages end the line there.
  const visible = /** @type {string} */ (patch).replace(/\r(?!\n)/g, "␍");
  const lines = visible.replace(headers, "").replace(/\n$/, "").split("\n");
  const shown = lines.slice(0, mostLines).map((line) => h("span", { className: lineKinds[line[0]] ?? "" }, clip(line, longestLine)));
  const isCut = truncated || lines.length > mostLines || lines.some((line) => line.length > longestLine);
  return [h("pre", { className: "diff scroll", tabIndex: 0 }, shown), isCut && empty(`This is a part; \`apx session diff ${s.id}\` has all of it.`)];
}
