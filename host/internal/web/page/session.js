// One run, whichever of its attempts the address names.

import { get, post, sessionPath } from "./api.js";
import { attemptList } from "./attempts.js";
import { changes } from "./diff.js";
import { followUp } from "./followup.js";
import { action } from "./forms.js";
import { launch, startWarningsOf } from "./launch.js";
import { part, poll, update } from "./live.js";
import { denialsOf, factsOf, filesOf, promptOf, replyOf, verdictOf } from "./outcome.js";
import { openQuestions } from "./questions.js";
import { timeline } from "./timeline.js";
import { caution, empty, h, problem, standing, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** @param {import("./ui.js").Visit} visit */
export async function session({ signal, name }) {
  /** @type {Json} */
  let run = await get(`${sessionPath(name)}/overview`, signal);
  // The address may have a word such as "last", which would come to mean another run.
  const path = sessionPath(run.first.name);
  const view = { signal, onChange: refresh };
  const [title, summary, outage, notice, retryNotice, prompts, verdict, denials, files] = Array.from({ length: 9 }, () => h("div"));
  const [cancelPlace, retryPlace, reply, diff, events] = Array.from({ length: 5 }, part);
  const questions = openQuestions(path);
  const attempts = attemptList(name, view);
  const message = run.current.runtime && followUp(run, signal);
  const cancel = action({ label: "Cancel run", busy: "Cancelling…", notice, className: "danger" }, cancelAll);
  const retry = action({ label: "Retry", busy: "Starting…", notice: retryNotice }, () => launch(`${sessionPath(run.current.name)}/retry`, {}, { subject: `retry ${run.first.name}` }));
  /** @type {Parameters<typeof changes>[1]} */
  const diffVisit = {};
  let settled = false;
  let latest = 0;

  /** @returns {Json[]} */
  const ownAttempts = () => /** @type {Json[]} */ (run.attempts).filter((attempt) => !attempt.apart);

  /** The last goes first, or a queued message would start as the turn before it ends. */
  async function cancelAll() {
    for (const attempt of ownAttempts().reverse()) {
      if (attempt.live || attempt.name === run.current.name) await post(`${sessionPath(attempt.name)}/cancel`, {});
    }
    await refresh();
  }

  function draw() {
    const { current: s, first, turn } = run;
    const own = ownAttempts();
    const going = s.live || own.some((attempt) => attempt.live);
    const sinceTurn = own.slice(own.findIndex((attempt) => attempt.name === turn.name));
    const startWarnings = sinceTurn.flatMap((attempt) => startWarningsOf(attempt.name, s.name, going));
    settled = !going && !/** @type {Json[]} */ (run.attempts).some((attempt) => attempt.status === "running");

    update(title, h("h1", {}, s.run_name || `Run ${first.name}`, standing(s), caution(s)));
    update(summary, factsOf(s, own), warnings([...s.warnings, ...startWarnings]));
    update(prompts, promptOf("Prompt", first.prompt), turn.name !== first.name && promptOf("Followed up with", turn.prompt));
    update(verdict, verdictOf(s), run.retry_refusal && empty(`It cannot be retried: ${run.retry_refusal}`));
    update(denials, denialsOf(s));
    update(files, filesOf(own));
    const offersRetry = !going && run.can_retry;
    cancelPlace.draw(going, () => going && cancel);
    retryPlace.draw(offersRetry, () => offersRetry && h("p", { className: "retry" }, retry));
    questions.draw(s.live ? s.questions : [], sessionPath(s.name));
    reply.draw(s.output || s.live, () => replyOf(s));
    diff.draw([going, s.name], () => (going ? diffVisit.notice?.querySelector(".problem") && diffVisit.notice : s.worktree && changes(s, diffVisit, signal)));
    events.draw(s.name, () => timeline(s, view));
    attempts.draw(run);
    if (message) message.draw(s);
  }

  async function refresh() {
    const ticket = ++latest;
    try {
      const loaded = await get(`${path}/overview`, signal);
      if (ticket !== latest) return;
      run = loaded;
      update(outage);
      draw();
    } catch (error) {
      if (ticket === latest) update(outage, problem(error));
    }
  }

  draw();
  // A close or a fallback changes the record with no event to say so.
  poll(1000, signal, async () => settled || refresh(), { evenHidden: true });
  // A follow-up from elsewhere changes the run, and what Apply would bring.
  poll(3000, signal, async () => settled && refresh());
  const story = h("div", {}, prompts, verdict, retryPlace.element, retryNotice, reply.element, denials, diff.element, message?.element);
  const aside = h("aside", {}, attempts.element, files, events.element);
  const heading = h("div", { className: "heading run-heading" }, title, cancelPlace.element);
  return [heading, summary, outage, notice, questions.element, h("div", { className: "columns" }, story, aside)];
}
