import { get, stream } from "./api.js";
import { field, form, scopeOptions, select, withDraft } from "./forms.js";
import { narrator } from "./narrator.js";
import { forget, recall, remember } from "./storage.js";
import { empty, fill, h, problem } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./narrator.js").Turn} Turn */
/** @typedef {{element: HTMLElement, startOver: () => void}} Conversation */

const projectKey = "chat project";

/** Each project's is made once, so that an answer goes on while the user looks elsewhere. @type {Map<string, Conversation>} */
const conversations = new Map();

/** A conversation with the super-agent, for each project. @param {import("./ui.js").Visit} visit */
export async function chat({ signal }) {
  const projects = /** @type {Json[]} */ (await get("/projects", signal));
  const project = select("project", scopeOptions(projects), recall(projectKey));
  const place = h("div");
  const question = h("div");
  const startOver = h("button", {}, "Start over");
  function show() {
    const chosen = conversations.get(project.value) ?? conversation(project.value);
    conversations.set(project.value, chosen);
    remember(projectKey, project.value);
    const unreadable = projects.find((p) => p.missing && String(p.id) === project.value);
    fill(place, unreadable && problem(unreadable.missing_reason), chosen.element);
    fill(question);
    startOver.onclick = () => askBeforeForgetting(question, chosen.startOver);
  }
  project.onchange = show;
  show();
  return [h("h1", {}, "Chat"), h("div", { className: "filters" }, field("Project", project), startOver), question, place];
}

/** @param {HTMLElement} place @param {() => void} startOver */
function askBeforeForgetting(place, startOver) {
  const keep = h("button", { onclick: () => fill(place) }, "Keep it");
  const drop = h("button", { className: "danger" }, "Forget it");
  drop.onclick = () => {
    fill(place);
    startOver();
  };
  fill(place, h("p", { className: "actions" }, "Forget this conversation? Its runs stay.", keep, drop));
  keep.focus();
}

/** @param {string} project @returns {Conversation} */
function conversation(project) {
  const key = `chat ${project}`;
  const draftKey = `draft chat ${project}`;
  /** @type {{id: string, turns: Turn[]}} */
  let kept = recall(key) ?? { id: "", turns: [] };
  let current = new AbortController();
  let forgotten = new AbortController();
  const log = h("div", { className: "chat", role: "log" });
  const scroller = h("div", { className: "newest", tabIndex: 0 }, log);
  const message = h("textarea", { name: "prompt", rows: 3, required: true, autofocus: true });
  const stop = h("button", { type: "button", hidden: true, onclick: () => current.abort() }, "Stop");

  /** Where there is no room, the oldest turns go. The model still has them. */
  function save() {
    while (!remember(key, kept) && kept.turns.length > 0) kept.turns.shift();
  }

  /** @param {Turn} turn */
  function addTurn(turn) {
    const teller = narrator(turn, save, forgotten.signal);
    log.querySelector(":scope > .empty")?.remove();
    log.append(h("div", { className: "mine" }, turn.prompt), teller.element);
    return teller;
  }

  function redraw() {
    fill(log, empty("Ask about your projects, or say which runtime should do what. It uses the model in `super_agent.model`."));
    for (const turn of kept.turns) addTurn(turn).end();
  }

  /** @param {string} prompt @param {string} id */
  function begin(prompt, id) {
    const turn = { prompt, lines: [] };
    kept = { id, turns: [...kept.turns, turn] };
    message.value = "";
    forget(draftKey);
    save();
    scroller.scrollTop = 0; // That is its end.
    return addTurn(turn);
  }

  /** @param {Record<string, string>} values */
  async function send({ prompt }) {
    current = new AbortController();
    const { signal } = current;
    const body = { prompt, conversation: kept.id, confirm: true };
    let teller;
    stop.hidden = false;
    try {
      for await (const line of stream(`/projects/${project}/super-agent/chat/stream`, { body, signal })) {
        if (line.type === "start") teller = begin(prompt, line.conversation.id);
        else if (teller) teller.add(line);
        else throw new Error(line.error); // the turn never began, so the message stays in its box
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      teller?.end();
      stop.hidden = true;
    }
  }

  function startOver() {
    current.abort();
    forgotten.abort();
    forgotten = new AbortController();
    kept = { id: "", turns: [] };
    save();
    redraw();
  }

  const composer = withDraft(draftKey, form("Send", send, field("Message", message)));
  composer.querySelector(".actions")?.append(stop);
  addEventListener("pagehide", save); // for the text of an answer that is under way
  redraw();
  return { element: h("div", {}, scroller, composer), startOver };
}
