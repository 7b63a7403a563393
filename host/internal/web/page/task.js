// One task of a batch's review. Its work is loaded when it is opened.

import { get, post, sessionPath } from "./api.js";
import { changes } from "./diff.js";
import { dollars, plural } from "./format.js";
import { action, field, form, withDraft } from "./forms.js";
import { onceAnswered, update } from "./live.js";
import { markdown } from "./markdown.js";
import { promptOf } from "./outcome.js";
import { settler } from "./settle.js";
import { forget, recall, remember } from "./storage.js";
import { badge, empty, fill, h, problem, scrolling, section, sessionLink, standing, warnings, withCode } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./review.js").Batch} Batch */
/** @typedef {import("./ui.js").Child} Child */
/** @typedef {{element: HTMLElement, draw: (task: Json) => void}} Part */

/** @param {Batch} batch @param {string} name @returns {Part} */
export function taskCard(batch, name) {
  const summary = h("summary");
  const element = h("details", { className: "task" }, summary);
  element.dataset.key = name;
  /** @type {Part | undefined} */
  let body;
  /** @type {Json} */
  let latest = {};

  function drawBody() {
    if (!element.open) return;
    body ??= taskBody(batch, name, element);
    if (!body.element.parentNode) element.append(body.element);
    body.draw(latest);
  }
  element.ontoggle = drawBody;

  /** @param {Json} task */
  function draw(task) {
    if (JSON.stringify(task) === JSON.stringify(latest)) return;
    latest = task;
    element.classList.toggle("urgent", task.needs_person);
    update(summary, summaryOf(task));
    drawBody();
  }
  return { element, draw };
}

/** Each piece is one line whatever it says, so that news of a task moves nothing below it. @param {Json} task @returns {Child[]} */
function summaryOf(task) {
  const badges = [
    standing({ outcome: task.word, waiting_for: task.word === "waiting" && task.waiting_for }),
    task.changed && badge("line_changed"),
    task.decision && badge(task.decision),
    task.landed && h("span", { className: "badge landed", title: task.landed }, "landed"),
    task.left_out && badge("left_out"),
  ];
  const news = [task.after.length > 0 && `After: ${task.after.join(", ")}`, task.left_out ? `Left out: ${task.left_out}` : task.detail, task.hint].filter(Boolean).join(" · ");
  return [h("b", { title: task.name }, task.name), h("span", {}, badges), h("span", { className: "wide" }, task.subject), h("small", { className: "wide", title: news.replaceAll("`", "") }, withCode(news))];
}

/** @param {Batch} batch @param {string} name @param {HTMLDetailsElement} card @returns {Part} */
function taskBody({ path, refresh, signal }, name, card) {
  const [notice, work] = [h("div"), h("div", { className: "work" }, empty("Loading…"))];
  /** The work that is on screen, which is all that a button here may act on. */
  let seen = { session: "", version: "" };
  let loaded = "";
  /** @type {Json} */
  let latest = {};

  /** @param {string} route @param {string} label @param {string} busy @param {string} className */
  function decision(route, label, busy, className) {
    async function decide() {
      await post(path(route), { tasks: [name], seen: seen.version ? { [name]: seen.version } : {} }).catch((error) => {
        refresh(); // The task may have new work to show, but the refusal does not wait for that.
        throw error;
      });
      await refresh();
    }
    return h("fieldset", { disabled: true }, action({ label, busy, notice, className }, decide));
  }
  const accept = decision("accept", "Accept", "Accepting…", "primary");
  const reject = decision("reject", "Reject", "Rejecting…", "danger");
  const buttons = h("div", { className: "actions decision" }, accept, reject);
  const settle = settler(buttons, buttons);
  let frame = 0;

  function watch() {
    cancelAnimationFrame(frame);
    settle(performance.now(), card.open ? seen.version : "closed");
    if (card.open && !signal.aborted) frame = requestAnimationFrame(watch);
  }

  /** New work takes at least the room of the old, so that the tasks below stay where they are. @param {(Child | Child[])[]} children */
  function replaceWork(...children) {
    work.style.minHeight = `${work.getBoundingClientRect().height}px`;
    fill(work, ...children);
  }
  // Whoever folds something wants the room back.
  card.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("summary")) work.style.minHeight = "";
  });

  const draftKey = `draft ${path(`tasks/${name}`)}`;
  const unansweredKey = `unanswered ${draftKey}`;
  /**
   * A draft keeps its UUID and its session until it is answered, also through a reload, so that sending it again starts nothing twice.
   * @param {Record<string, string>} values
   */
  async function send({ prompt }) {
    const unanswered = recall(unansweredKey);
    const { uuid, session } = unanswered?.prompt === prompt ? unanswered : { uuid: crypto.randomUUID(), session: seen.session };
    remember(unansweredKey, { prompt, uuid, session });
    const started = await post(`${sessionPath(session)}/continue`, { prompt, queue: true, uuid }).catch((error) => {
      if (error.cause) forget(unansweredKey); // A refusal is an answer too.
      throw error;
    });
    forget(unansweredKey);
    forget(draftKey);
    feedback.reset();
    fill(notice, warnings(started.warnings));
    await refresh();
  }
  const feedback = withDraft(draftKey, form("Send feedback", send, field("Feedback", h("textarea", { name: "prompt", rows: 2, required: true }))));
  feedback.hidden = true;

  function enable() {
    const isShown = work.dataset.state === loaded;
    accept.disabled = !(isShown && latest.can_accept);
    reject.disabled = !(isShown && latest.can_reject);
  }

  /** @param {string} state */
  async function load(state) {
    try {
      const task = await onceAnswered(() => get(path(`tasks/${encodeURIComponent(name)}`), signal));
      const s = task.session && (await get(sessionPath(task.session), signal).catch(() => null)); // It may have been pruned.
      if (state !== loaded) return;
      const news = seen.version && seen.version !== task.version ? ["the task has gone on since you opened it, and this is its new work"] : [];
      replaceWork(warnings([...news, ...task.warnings]), workOf(task, s, signal));
      seen = { session: task.session, version: task.version };
      work.dataset.state = state;
      feedback.hidden = !s;
      enable();
    } catch (error) {
      if (state === loaded) replaceWork(problem(error), action({ label: "Load it again", busy: "Loading…", notice }, () => load(state)));
    }
  }

  /** @param {Json} task */
  function draw(task) {
    // A rejection ends the reason why a task is left out. That must load nothing, or it would move the tasks below.
    const isNewlyLeftOut = task.left_out && task.left_out !== latest.left_out;
    const state = [task.version, task.state, task.outcome].join();
    latest = task;
    if (state !== loaded || isNewlyLeftOut) {
      loaded = state;
      load(state);
    }
    enable();
    watch();
  }
  return { element: h("div", {}, buttons, notice, work, feedback), draw };
}

/** @param {Json} task @param {Json | null} s its session, if it has one @param {AbortSignal} signal @returns {Child[]} */
function workOf(task, s, signal) {
  const hasEnded = s && task.state !== "running";
  const output = task.check_output || (!task.left_out && s?.check_output);
  return [
    task.after.length > 0 && empty(`It builds on ${task.after.join(", ")}.`),
    s && h("p", {}, sessionLink(task.session), ` on ${task.runtime}, ${plural(task.attempts, "attempt")}`, hasEnded && `, cost ${dollars(task.cost_usd)}`),
    task.detail && h("p", { className: "result" }, task.detail),
    task.left_out && problem(`Left out: ${task.left_out}`),
    promptOf("Prompt", task.prompt),
    output && section("Check output", scrolling(output)),
    task.reply && section("Reply", markdown(task.reply)),
    hasEnded && s.worktree && changes(s, {}, signal),
  ];
}
