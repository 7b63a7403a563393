import { get, post, stream } from "./api.js";
import { empty, field, fill, form, h, markdown, problem, projectOptions, select, sessionLink } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** The view is made once, so that an answer goes on while the user looks at a session that it started. @type {Promise<import("./ui.js").Child[]> | undefined} */
let view;

/** A conversation with the super-agent. */
export function chat() {
  view ??= build().catch((error) => {
    view = undefined;
    throw error;
  });
  return view;
}

async function build() {
  const project = select("project", [...projectOptions(await get("/projects")), ["0", "No project"]]);
  const log = h("div", { className: "chat", role: "log" });
  const message = h("textarea", { name: "prompt", rows: 3, required: true, autofocus: true });
  let conversation = "";
  let turn = new AbortController();
  const stop = h("button", { type: "button", hidden: true, onclick: () => turn.abort() }, "Stop");

  function reset() {
    turn.abort();
    conversation = "";
    fill(log, empty("Ask about your projects, or say which runtime should do what. It uses the model in `super_agent.model`."));
  }

  /** @param {Record<string, string>} values */
  async function send({ prompt }) {
    turn = new AbortController();
    const { signal } = turn;
    const answer = h("div", { className: "theirs" });
    const show = narrator(answer);
    const body = { prompt, conversation, confirm: true };
    stop.hidden = false;
    try {
      for await (const line of stream(`/projects/${project.value}/super-agent/chat/stream`, { body, signal })) {
        const atEnd = log.isConnected && innerHeight + scrollY >= document.body.scrollHeight - 80;
        if (line.type === "start") {
          log.querySelector(":scope > .empty")?.remove();
          log.append(h("div", { className: "mine" }, prompt), answer);
          [message.value, conversation] = ["", line.conversation.id];
        }
        show(line);
        if (atEnd) scrollTo(0, document.body.scrollHeight);
      }
    } catch (error) {
      if (!signal.aborted) throw error;
      answer.append(empty("Stopped. A run that it had started goes on."));
    } finally {
      stop.hidden = true;
    }
  }

  project.onchange = reset;
  reset();
  const controls = h("div", { className: "filters" }, field("Project", project), h("button", { onclick: reset }, "Start over"));
  const composer = form("Send", send, field("Message", message));
  composer.querySelector(".actions")?.append(stop);
  return [h("h1", {}, "Chat"), controls, log, composer];
}

/** Returns the function that adds each line of a turn's stream to the answer. @param {HTMLElement} answer */
function narrator(answer) {
  /** @type {HTMLElement | undefined} */
  let text;
  let tool = h("p");
  function endText() {
    text?.replaceWith(markdown(text.textContent ?? ""));
    text = undefined;
  }
  return (/** @type {Json} */ line) => {
    if (line.type !== "text") endText();
    switch (line.type) {
      case "text":
        text ??= answer.appendChild(h("pre", { className: "bare" }));
        text.append(line.text);
        break;
      case "tool_start":
        tool = answer.appendChild(h("p", { className: "call" }, h("b", {}, line.tool), line.args?.runtime && ` on ${line.args.runtime}`));
        break;
      case "session":
        tool.append(" · ", sessionLink(line.apc_session));
        break;
      case "tool_result":
        tool.append(` · ${line.result.error ?? line.result.status ?? "done"}`);
        break;
      case "confirm":
        answer.append(question(line));
        break;
      case "error":
        answer.append(problem(line.error));
    }
  };
}

/** @param {Json} line */
function question({ id, question }) {
  const actions = h("div", { className: "actions" });
  /** @param {boolean} allow @param {string} label @param {string} said */
  const button = (allow, label, said) => {
    const onclick = () =>
      post(`/confirmations/${id}`, { allow }).then(
        () => fill(actions, said),
        (error) => fill(actions, problem(error)),
      );
    return h("button", { onclick, className: allow ? "primary" : "" }, label);
  };
  return h("div", {}, h("pre", {}, question), fill(actions, button(true, "Allow", "Allowed."), button(false, "Refuse", "Refused.")));
}
