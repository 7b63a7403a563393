// Landing a batch on a branch, and its pull requests.

import { post } from "./api.js";
import { count } from "./format.js";
import { action, field, form } from "./forms.js";
import { update } from "./live.js";
import { badge, h, section, webLink } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** @param {import("./review.js").Batch} batch @returns {{element: HTMLElement, draw: (b: Json) => void}} */
export function landing({ path, refresh }) {
  const [progress, notice, pulls] = [h("p", { className: "progress" }), h("div"), h("ul", { className: "pulls" })];
  const branch = h("input", { name: "branch", required: true });
  const land = form("Land", (values) => post(path("land"), values).then(refresh), field("Branch", branch));
  const open = action({ label: "Open pull request", busy: "Pushing…", notice }, () => post(path("pulls"), {}).then(refresh));
  const retry = action({ label: "Land with one more retry", busy: "Landing…", notice }, () => post(path("land"), { branch: branch.value, retries: 1 }).then(refresh));
  land.querySelector(".actions")?.append(open, retry);
  const controls = h("fieldset", {}, land);
  const element = h("div", { className: "branch" }, section("Landing", progress, controls, notice, pulls));

  /** @param {Json} b */
  function draw(b) {
    element.hidden = !b.can_land && !b.branch && b.pulls.length === 0;
    controls.disabled = b.at_work;
    open.hidden = b.landed === 0;
    retry.hidden = b.lack_retry === 0;
    branch.defaultValue = b.branch || b.name; // What the user has typed stays.
    update(progress, progressOf(b));
    const tasks = new Map(/** @type {Json[]} */ (b.tasks).map((task) => [task.worktree, task.name]));
    const items = /** @type {Json[]} */ (b.pulls).map((pull) => pullItem(pull, pull.session && tasks.get(pull.session)));
    update(pulls, items);
  }
  return { element, draw };
}

/** @param {Json} b @returns {string} */
function progressOf(b) {
  if (b.activity) return `It is landing, and is at ${b.activity}`;
  return [b.branch && `${count(b.landed)} landed on ${b.branch}`, b.left_out > 0 && `${count(b.left_out)} left out`, `${count(b.to_land)} ready to land`].filter(Boolean).join(", ");
}

/** @param {Json} pull @param {string} [task] @returns {HTMLElement} */
function pullItem(pull, task) {
  const name = pull.number ? `#${pull.number} ${pull.title}` : pull.branch;
  return h("li", {}, task && `${task}: `, `${name} `, badge(pull.standing), pull.draft && badge("draft"), h("small", {}, webLink(pull.url)), pull.detail && h("small", {}, pull.detail));
}
