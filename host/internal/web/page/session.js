import { get, post, sessionPath, stream } from "./api.js";
import { count, dollars, empty, field, fill, form, h, markdown, problem, section, select, sessionLink, sleep, standing, took, when } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

const timelineLength = 500;
/** @type {Record<string, string>} */
const relations = { follow_up: "follow-up", fallback: "fallback", handoff: "hand-off", retry: "retry" };

/** One session, followed for as long as it runs. @param {import("./ui.js").Visit} visit */
export async function session({ signal, name }) {
  const first = await get(sessionPath(name), signal);
  const path = sessionPath(first.name);
  const { runtimes } = await get("/runtimes", signal);
  const [heading, outcome, closing, related, notice, earlier] = Array.from({ length: 6 }, () => h("div"));
  const timeline = h("ol", { className: "timeline", tabIndex: 0 });
  // Made once, so that what is being typed outlasts each change of a running session.
  const message = h("div", {}, first.runtime && followUp(path, first, runtimes));
  let settled = false;
  let drawn = "";

  /** @param {Json} s */
  async function draw(s) {
    const chain = /** @type {Json[]} */ (await get(`${path}/chain`, signal));
    const state = JSON.stringify([s.status, s.result, s.live, s.waiting_for, s.waiting_reason, s.worker, s.check_passed, chain]);
    if (settled || state === drawn) return;
    drawn = state;
    const successor = chain.find((other) => other.parent === s.id && ["fallback", "retry"].includes(other.relation));
    settled = !s.live && !(successor && chain.some((other) => other.status === "running"));
    const last = !s.live && !successor;
    const action = settled ? last && s.failed && s.format > 0 && retryButton(path, notice) : cancelButton(path, notice);
    fill(heading, h("h1", {}, `Session ${s.name}`, standing(s), action), facts(s));
    fill(outcome, outcomeOf(s, successor));
    fill(related, chainOf(chain, s));
    message.hidden = Boolean(successor);
    fill(closing, last && s.worktree && (await changes(path, s, signal)));
  }

  /** @type {Json[]} */
  let waiting = [];
  let entries = 0;
  /** Adds what has arrived in one go, so that a long history costs only its tail. */
  function flush() {
    const atEnd = timeline.scrollTop + timeline.clientHeight >= timeline.scrollHeight - 8;
    timeline.append(...waiting.slice(-timelineLength).map(entry));
    entries += waiting.length;
    waiting = [];
    while (timeline.childElementCount > timelineLength) timeline.firstChild?.remove();
    if (entries > timelineLength) fill(earlier, empty(`\`apx session logs ${first.id}\` has the ${count(entries - timelineLength)} before these.`));
    if (atEnd) timeline.scrollTop = timeline.scrollHeight;
  }

  let seen = 0;
  /** Reads the events of the run and of those that it falls back to, and tells whether the last has ended. @param {AbortSignal} signal */
  async function read(signal) {
    let number = 0;
    for await (const event of stream(`${path}/events`, { signal })) {
      if (number++ === 0) fill(notice);
      if (!settled && event.type === "end") await draw(await get(path, signal));
      if (event.type === "end") return true;
      if (number > seen && event.id === first.id && (event.text || event.failed) && waiting.push(event) === 1) setTimeout(flush, 30);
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
      ended = await read(either).catch((error) => {
        if (!either.aborted) fill(notice, problem(error));
        return false;
      });
    }
  }

  // A close or a fallback changes the record with no event to say so. follow() reports a daemon that does not answer.
  async function poll() {
    for (await sleep(1500); !settled && !signal.aborted; await sleep(1500)) {
      if (!document.hidden) await get(path, signal).then(draw).catch(() => {});
    }
  }

  await draw(first);
  follow();
  poll();
  const prompt = first.prompt && section("Prompt", h("pre", { className: "bare scroll", tabIndex: 0 }, first.prompt));
  const aside = h("aside", {}, related, section("Timeline", earlier, timeline));
  return [heading, notice, h("div", { className: "columns" }, h("div", {}, prompt, outcome, closing, message), aside)];
}

/** @param {Json} s */
function facts(s) {
  const time = h("span", {}, took(s));
  const clock = setInterval(() => (time.isConnected && s.live ? fill(time, took(s)) : clearInterval(clock)), 1000);
  const tokens = s.input_tokens === null ? "unknown" : `${count(s.input_tokens)} in, ${count(s.output_tokens)} out`;
  const pairs = {
    Project: s.project_id !== 0 && s.project_name,
    Batch: s.batch,
    Agent: s.agent,
    Runtime: s.runtime,
    Pool: s.pool,
    Worker: s.worker,
    Permission: s.sandbox ? `${s.permission}, in the sandbox` : s.permission,
    Started: when(s.started),
    Time: time,
    Tokens: !s.live && tokens,
    Cost: !s.live && dollars(s.cost_usd),
    "Quota resets": s.resets_at && new Date(s.resets_at).toLocaleString(),
  };
  const known = Object.entries(pairs).filter(([, value]) => value);
  return h(
    "dl",
    { className: "facts" },
    known.map(([term, value]) => h("div", {}, h("dt", {}, term), h("dd", {}, value))),
  );
}

/** @param {Json} s @param {Json} [successor] */
function outcomeOf(s, successor) {
  const next = successor ? [`${successor.runtime} took over as `, sessionLink(successor.name)] : s.hint && `Next: ${s.hint}`;
  const denied = s.denied.map((/** @type {string} */ action) => h("li", {}, h("code", {}, action)));
  return [
    s.waiting_reason && empty(`Waiting for a worker: ${s.waiting_reason}`),
    s.error && h("p", { className: "problem" }, `${s.error_kind || s.status}: ${s.error}`, next && h("small", {}, next)),
    s.check_passed !== null && checkOf(s, successor),
    s.result && section("Result", h("p", { className: "result" }, s.result)),
    section("Reply", s.output ? markdown(s.output) : empty(s.live ? "The reply comes when the run ends." : "There was no reply.")),
    denied.length > 0 && section(`Denied under ${s.permission}${s.sandbox ? ", in the sandbox" : ""}`, h("ul", {}, denied)),
  ];
}

/** @param {Json} s @param {Json} [successor] */
function checkOf(s, successor) {
  const output = s.check_output ? h("pre", { className: "scroll", tabIndex: 0 }, s.check_output) : empty("It printed nothing.");
  return section(s.check_passed ? "The check passed" : "The check failed", output, successor && empty("It was tried again as ", sessionLink(successor.name)));
}

/** @param {Json} event */
function entry(event) {
  const outcome = event.exit_code ? `exit ${event.exit_code}` : event.failed ? "failed" : "output";
  const label = { tool: event.tool, tool_result: outcome, retry: `retry (${event.kind})`, notice: "notice", question: `asks to use ${event.tool}`, answer: [event.answer, event.by].filter(Boolean).join(", by ") }[/** @type {string} */ (event.type)];
  const time = new Date(event.time).toLocaleTimeString([], { hour12: false });
  return h("li", { className: event.failed ? "notice" : event.type }, h("time", {}, time), h("div", {}, label && h("b", {}, label), h("span", {}, (event.text ?? "").slice(0, 400))));
}

/** @param {string} path @param {HTMLElement} notice */
function cancelButton(path, notice) {
  const button = h("button", { className: "danger" }, "Cancel run");
  button.onclick = async () => {
    button.disabled = true;
    await post(`${path}/cancel`, {}).catch((error) => fill(notice, problem(error)));
    button.disabled = false;
  };
  return button;
}

/** @param {string} path @param {HTMLElement} notice */
function retryButton(path, notice) {
  const button = h("button", {}, "Retry");
  button.onclick = async () => {
    button.disabled = true;
    await post(`${path}/retry`, {}).then(goTo, (error) => fill(notice, problem(error)));
    button.disabled = false;
  };
  return button;
}

/** @param {Json} started */
function goTo(started) {
  location.hash = `/sessions/${started.apc_session}`;
}

/** A message to a session that is running waits for that turn. @param {string} path @param {Json} s @param {string[]} runtimes */
function followUp(path, s, runtimes) {
  /** @type {[string, string][]} */
  const options = runtimes.map((id) => [id, id === s.runtime ? `${id} (same session)` : `${id} (hand off)`]);
  /** @param {Record<string, string>} values */
  const submit = (values) => post(`${path}/continue`, { ...values, queue: true }).then(goTo);
  const prompt = field("Message", h("textarea", { name: "prompt", rows: 3, required: true }));
  return section("Follow up", form("Send", submit, prompt, field("Runtime", select("runtime", options, s.runtime))));
}

/** @param {Json[]} chain @param {Json} current */
function chainOf(chain, current) {
  const items = chain.map((s) => {
    const name = s.name === current.name ? h("b", { className: "id" }, s.name) : sessionLink(s.name);
    return h("li", {}, name, standing(s), h("small", {}, `${relations[s.relation] ?? "first run"} on ${s.runtime}`));
  });
  return chain.length > 1 && section("Chain", h("ol", { className: "chain" }, items));
}

/** @param {string} path @param {Json} s @param {AbortSignal} signal */
async function changes(path, s, signal) {
  const diff = await get(`${path}/diff`, signal).catch((error) => ({ error }));
  if (diff.error) return section("Diff", problem(diff.error));
  const warnings = /** @type {string[]} */ (diff.warnings).map((text) => h("p", { className: "problem" }, text));
  if (diff.files.length === 0) return section("Diff", warnings.length > 0 ? warnings : empty("The run changed nothing."));
  /** @type {Record<string, string>} */
  const kinds = { "+": "added", "-": "removed", "@": "hunk", d: "file" };
  const lines = /** @type {string} */ (diff.patch).replace(/^index .*\n--- .*\n\+\+\+ .*\n/gm, "").split(/(?<=\n)/);
  const shown = lines.map((line) => h("span", { className: kinds[line[0]] ?? "" }, line));
  const rest = diff.truncated ? `This is the start; \`apx session diff ${s.id}\` has all of it. ` : "";
  return section("Diff", warnings, h("pre", { className: "diff scroll", tabIndex: 0 }, shown), empty(`${rest}Bring it into your files with \`apx session apply ${s.id}\`.`));
}
