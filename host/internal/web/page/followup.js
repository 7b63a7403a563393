import { installedRuntimes, sessionPath } from "./api.js";
import { field, form, offer, select, withDraft } from "./forms.js";
import { launch } from "./launch.js";
import { onceAnswered } from "./live.js";
import { chosenOptions, optionFields } from "./options.js";
import { recall } from "./storage.js";
import { fill, h, problem, section, warnings } from "./ui.js";

/** @typedef {import("./forms.js").Values} Values */
/** @typedef {import("./forms.js").Option} Option */

/** A message to a session that is running waits for that turn. @param {import("./api.js").Json} s @param {AbortSignal} signal @returns {HTMLElement} */
export function followUp(s, signal) {
  const draftKey = `draft ${s.name}`;
  const draft = /** @type {Values} */ (recall(draftKey) ?? {});
  /** With no runtime named, the daemon never hands off. @type {Option} */
  const same = ["", `${s.runtime} (same session)`];
  const runtime = select("runtime", [same], draft.runtime);
  const notice = h("div");

  /** @param {string[]} installed */
  function offerHandOffs(installed) {
    const others = installed.filter((id) => id !== s.runtime).map((id) => /** @type {Option} */ ([id, `${id} (hand off)`]));
    offer(runtime, [same, ...others], runtime.value);
    if (s.pool || installed.includes(s.runtime)) return; // a pool's workers have runtimes of their own
    fill(notice, warnings([`the daemon finds no runtime ${s.runtime} now; if it is gone or renamed, choose one to hand off to`]));
  }
  onceAnswered(() => installedRuntimes(s.project_id ?? 0, signal)).then(offerHandOffs, (error) => fill(notice, problem(error)));

  /** @param {Values} values */
  async function send(values) {
    const { prompt, runtime, permission } = values;
    await launch(`${sessionPath(s.name)}/continue`, { prompt, runtime, permission, queue: true, ...chosenOptions(values) }, draftKey);
  }
  const permission = select("permission", [["", "As before"], "read-only", "edit", "full"], draft.permission);
  const controls = [
    field("Message", h("textarea", { name: "prompt", rows: 3, required: true })),
    h("div", { className: "filters pair" }, field("Runtime", runtime), field("Permission", permission)),
    notice,
    optionFields(draft, true),
  ];
  return section("Follow up", withDraft(draftKey, form("Send", send, ...controls)));
}
