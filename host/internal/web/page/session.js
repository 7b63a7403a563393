import { get, post, sessionPath } from "./api.js";
import { changes } from "./diff.js";
import { followUp } from "./followup.js";
import { action } from "./forms.js";
import { launch, startWarningsKey } from "./launch.js";
import { part, poll, update } from "./live.js";
import { markdown } from "./markdown.js";
import { chainOf, denialsOf, factsOf, filesOf, verdictOf } from "./outcome.js";
import { openQuestions } from "./questions.js";
import { recall } from "./storage.js";
import { timeline } from "./timeline.js";
import { caution, empty, h, problem, scrolling, section, standing, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** One session, kept up to date. @param {import("./ui.js").Visit} visit */
export async function session({ signal, name }) {
  const first = await get(sessionPath(name), signal);
  const path = sessionPath(first.name);
  const [title, summary, outage, notice, verdict, denials, related] = Array.from({ length: 7 }, () => h("div"));
  const [control, reply, diff] = Array.from({ length: 3 }, part);
  const questions = openQuestions(path);
  // Made once, so that what is being typed outlasts each change of a running session.
  const message = h("div", {}, first.runtime && followUp(first, signal));
  const cancel = action({ label: "Cancel run", busy: "Cancelling…", notice, className: "danger" }, () => post(`${path}/cancel`, {}).then(refresh));
  const retry = action({ label: "Retry", busy: "Starting…", notice }, () => launch(`${path}/retry`, {}));
  const firstDiff = {};
  let settled = false;
  let latest = 0;

  /** @param {Json} s @param {Json[]} chain */
  function draw(s, chain) {
    const successor = chain.find((other) => other.parent === s.id && ["fallback", "retry"].includes(other.relation));
    const going = s.live || (successor && !s.done);
    const last = !s.live && !successor;
    const canRetry = last && s.failed && s.format > 0;
    // The two were read one after the other, so the session may be the older.
    const isBehind = chain.some((other) => other.name === s.name && other.status !== s.status);
    settled = !going && !isBehind && !chain.some((other) => other.status === "running");

    update(title, h("h1", {}, s.run_name || `Session ${s.name}`, standing(s), caution(s)));
    update(summary, factsOf(s), warnings([...s.warnings, ...(recall(startWarningsKey(s.id)) ?? [])]));
    update(verdict, verdictOf(s, successor));
    update(denials, denialsOf(s));
    update(related, chainOf(chain, s), filesOf(s));
    control.draw([going, canRetry], () => (going ? cancel : canRetry && retry));
    questions.draw(going ? (s.latest ?? s).questions : []);
    reply.draw(s.output || s.live, () => section("Reply", replyOf(s)));
    diff.draw([last, settled, chain.length], () => last && s.worktree && changes(s, firstDiff, signal));
    message.hidden = Boolean(successor);
  }

  async function refresh() {
    const ticket = ++latest;
    try {
      const s = await get(path, signal);
      const chain = await get(`${path}/chain`, signal);
      if (ticket !== latest) return;
      update(outage);
      draw(s, chain);
    } catch (error) {
      if (ticket === latest) update(outage, problem(error));
    }
  }

  draw(first, await get(`${path}/chain`, signal));
  // A close or a fallback changes the record with no event to say so.
  poll(1000, signal, async () => settled || refresh());
  // A follow-up from elsewhere changes the chain, and what Apply would bring.
  poll(3000, signal, async () => settled && refresh());
  const prompt = first.prompt && section("Prompt", h("pre", { className: "bare scroll", tabIndex: 0 }, first.prompt));
  const story = h("div", {}, prompt, verdict, reply.element, denials, diff.element, message);
  const aside = h("aside", {}, related, timeline(first, { signal, onChange: refresh }));
  const heading = h("div", { className: "heading" }, title, control.element);
  return [heading, summary, outage, notice, questions.element, h("div", { className: "columns" }, story, aside)];
}

/** @param {Json} s @returns {HTMLElement} */
function replyOf(s) {
  if (s.structured) return scrolling(s.output);
  return s.output ? markdown(s.output) : empty(s.live ? "The reply comes when the run ends." : "There was no reply.");
}
