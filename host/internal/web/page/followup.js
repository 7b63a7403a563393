import { installedRuntimes, sessionPath } from "./api.js";
import { field, form, offer, select, withDraft } from "./forms.js";
import { launch } from "./launch.js";
import { onceAnswered } from "./live.js";
import { chosenOptions, optionFields } from "./options.js";
import { recall } from "./storage.js";
import { fill, h, problem, section, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./forms.js").Values} Values */
/** @typedef {import("./forms.js").Option} Option */

/**
 * The form is made once, so that what is being typed outlasts each attempt. A message to a run that is going waits for its turn.
 * @param {Json} run its overview
 * @param {AbortSignal} signal
 * @returns {{element: HTMLElement, draw: (current: Json) => void}}
 */
export function followUp(run, signal) {
  let s = run.current;
  const draftKey = `draft ${run.first.name}`;
  const draft = /** @type {Values} */ (recall(draftKey) ?? {});
  /** With no runtime named, the daemon never hands off. @returns {Option} */
  const same = () => ["", `${s.runtime} (same session)`];
  const runtime = select("runtime", [same()], draft.runtime);
  const notice = h("div");

  /** @param {string[]} installed */
  function offerHandOffs(installed) {
    const others = installed.filter((id) => id !== s.runtime).map((id) => /** @type {Option} */ ([id, `${id} (hand off)`]));
    offer(runtime, [same(), ...others], runtime.value);
    const isThere = s.pool || installed.includes(s.runtime); // a pool's workers have runtimes of their own
    fill(notice, warnings(isThere ? [] : [`the daemon finds no runtime ${s.runtime} now; if it is gone or renamed, choose one to hand off to`]));
  }
  const loadRuntimes = () => onceAnswered(() => installedRuntimes(s.project_id ?? 0, signal)).then(offerHandOffs, (error) => fill(notice, problem(error)));
  loadRuntimes();

  /** @param {Json} current */
  function draw(current) {
    const hasFallenBack = current.runtime !== s.runtime;
    s = current;
    if (hasFallenBack) loadRuntimes();
  }

  /** @param {Values} values */
  async function send(values) {
    const { prompt, runtime, permission } = values;
    const body = { prompt, runtime, permission, queue: true, ...chosenOptions(values) };
    await launch(`${sessionPath(s.name)}/continue`, body, { draftKey, subject: `follow-up ${run.first.name}` });
  }
  const permission = select("permission", [["", "As before"], "read-only", "edit", "full"], draft.permission);
  const controls = [
    field("Message", h("textarea", { name: "prompt", rows: 3, required: true })),
    h("div", { className: "filters pair" }, field("Runtime", runtime), field("Permission", permission)),
    notice,
    optionFields(draft, true),
  ];
  return { element: section("Follow up", withDraft(draftKey, form("Send", send, ...controls))), draw };
}
