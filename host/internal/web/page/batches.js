import { get, post } from "./api.js";
import { count, dollars, partly, when } from "./format.js";
import { action, projectOptions } from "./forms.js";
import { loader, poll } from "./live.js";
import { badge, batchLink, empty, facts, h, missingProjects, problem, sessionLink, shortened, table, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

const mostTasks = 500;

/** @param {Json} b @returns {boolean} */
const isAtWork = (b) => b.active || b.counts.running > 0;

/** @param {string} state @returns {boolean} */
const hasEnded = (state) => state === "passed" || state === "failed";

/** @param {Json} b @returns {HTMLElement} */
function stateOf(b) {
  if (b.paused) return h("span", { className: "badge waiting" }, "paused");
  if (isAtWork(b)) return badge("running");
  if (b.counts.failed > 0 || b.left_out > 0) return badge("failed");
  return badge(b.counts.queued + b.counts.cancelled + b.changed > 0 ? "stopped" : "passed");
}

/** How many tasks have each outcome or, if they have not ended, each state. @param {Json} b @returns {[string, number][]} */
const countsOf = (b) => [...Object.entries(b.counts).filter(([state, tasks]) => tasks > 0 && !hasEnded(state)), ...Object.entries(b.outcomes)];

/** @param {Json} b @returns {string} */
const costOf = (b) => partly(dollars(b.cost_usd), b.tasks_without_cost);

/** Every project's batches, kept up to date. @param {import("./ui.js").Visit} visit */
export async function batches({ signal }) {
  const registered = await get("/projects", signal);
  const projects = projectOptions(registered);
  const list = h("div");
  const show = loader(list);

  async function load() {
    const replies = await Promise.all(projects.map(([id]) => get(`/projects/${id}/batches`, signal)));
    const found = projects.flatMap(([id, project], i) => /** @type {Json[]} */ (replies[i].data).map((b) => ({ id, project, b })));
    found.sort((one, other) => Date.parse(other.b.started) - Date.parse(one.b.started));
    const rows = found.map(({ id, project, b }) => {
      const tasks = countsOf(b).map(([word, number]) => `${count(number)} ${word.replace("_", " ")}`);
      return [batchLink({ batch: b.name, project_id: id, repository: b.repository }), stateOf(b), shortened(project), when(b.started), costOf(b), tasks.join(", ")];
    });
    const content = rows.length ? table(["Batch", "State", "Project", "Started", "Cost", "Tasks"], rows) : empty("There are no batches yet. Start one with `apx batch run FILE`.");
    return [...warnings(replies.flatMap((reply) => reply.warnings)), content];
  }

  await show(load());
  poll(2000, signal, () => show(load()));
  return [h("h1", {}, "Batches"), ...missingProjects(registered), list];
}

/** One batch with its tasks, kept up to date. @param {import("./ui.js").Visit} visit */
export async function batch({ signal, name, query }) {
  const project = query.get("project") ?? "0";
  const path = `/projects/${encodeURIComponent(project)}/batches/${encodeURIComponent(name)}`;
  const repository = query.get("repository");
  const within = repository ? `?${new URLSearchParams({ repository })}` : "";
  const address = `#/batches/${encodeURIComponent(name)}?${new URLSearchParams(repository ? { project, repository } : { project })}`;
  const [content, notice] = [h("div"), h("div")];
  const show = loader(content);
  const cancel = action({ label: "Cancel batch", busy: "Cancelling…", notice, className: "danger" }, () => post(`${path}/cancel${within}`, {}).then(refresh));
  cancel.hidden = true;

  /** @param {Json} b */
  function draw(b) {
    cancel.hidden = !isAtWork(b);
    const state = query.get("state");
    const links = countsOf(b).map(([word, number]) => h("a", { href: `${address}&state=${word}` }, `${count(number)} ${word.replace("_", " ")}`));
    const tasks = /** @type {Json[]} */ (b.tasks).filter((task) => !state || (hasEnded(task.state) ? task.outcome : task.state) === state);
    return [
      facts({ State: stateOf(b), Started: when(b.started), Cost: costOf(b), "Cost limit": b.max_total_cost > 0 && dollars(b.max_total_cost), Branch: b.branch, File: b.file }),
      h("div", {}, b.paused && problem(`It is paused: ${b.paused}`), b.stopped && problem(`It stopped: ${b.stopped}`), warnings(b.warnings)),
      h("p", { className: "actions" }, links, state && h("a", { href: address }, `Showing only ${state}; show all`)),
      taskTable(tasks.slice(0, mostTasks)),
      tasks.length > mostTasks && empty(`These are the first ${mostTasks} of ${count(tasks.length)}; \`apx batch status ${b.name}\` has all.`),
    ];
  }

  /** @returns {Promise<void>} */
  const refresh = () => show(get(path + within, signal).then(draw));
  await refresh();
  poll(1500, signal, refresh);
  return [h("div", { className: "heading" }, h("h1", {}, `Batch ${name}`), cancel), notice, content];
}

/** A task's outcome or state, and what a person or a landing has done about it. @param {Json} task @returns {import("./ui.js").Child[]} */
const badgesOf = (task) => [
  task.waiting_for ? h("span", { className: "badge waiting" }, `waiting for ${task.waiting_for}`) : badge(hasEnded(task.state) ? task.outcome : task.state),
  task.changed && badge("line_changed"),
  task.decision && badge(task.decision),
  task.landed && h("span", { className: "badge landed", title: task.landed }, "landed"),
  task.left_out && badge("left_out"),
];

/** @param {Json[]} tasks @returns {HTMLElement} */
function taskTable(tasks) {
  const rows = tasks.map((task) => [
    h("b", {}, shortened(task.name)),
    badgesOf(task),
    task.session && sessionLink(task.session),
    task.attempts > 0 && task.attempts,
    task.attempts > 0 && task.state !== "running" && dollars(task.cost_usd),
    [
      h("b", { className: "clamp" }, task.subject),
      task.after.length > 0 && h("span", { className: "clamp" }, `After: ${task.after.join(", ")}`),
      h("span", { className: "clamp" }, task.detail),
      task.left_out && h("span", { className: "clamp", title: task.left_out }, `Left out: ${task.left_out}`),
    ],
  ]);
  const keys = tasks.map((task) => task.name);
  return table(["Task", "State", "Session", "Attempts", "Cost", "Prompt and result"], rows, keys);
}
