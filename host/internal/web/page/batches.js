import { get } from "./api.js";
import { count, dollars, partly, when } from "./format.js";
import { projectOptions } from "./forms.js";
import { loader, poll } from "./live.js";
import { badge, batchLink, empty, h, missingProjects, shortened, table, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** @param {Json} counted one of a batch's tally @returns {string} */
export const countOf = ({ word, tasks }) => `${count(tasks)} ${word.replace("_", " ")}`;

/** @param {Json} b @returns {string} */
export const costOf = (b) => partly(dollars(b.cost_usd), b.tasks_without_cost);

/** The batches of every project and repository, kept up to date. @param {import("./ui.js").Visit} visit */
export async function batches({ signal }) {
  const registered = await get("/projects", signal);
  const projects = [...projectOptions(registered), ["0", "No project"]];
  const list = h("div");
  const show = loader(list);

  async function load() {
    const replies = await Promise.all(projects.map(([id]) => get(`/projects/${id}/batches`, signal)));
    const found = projects.flatMap(([id, project], i) => /** @type {Json[]} */ (replies[i].data).map((b) => ({ id, project, b })));
    found.sort((one, other) => Date.parse(other.b.started) - Date.parse(one.b.started));
    const rows = found.map(({ id, project, b }) => {
      const link = batchLink({ batch: b.name, project_id: id, repository: b.repository });
      return [link, badge(b.word), shortened(b.repository_name || project), when(b.started), costOf(b), b.tally.map(countOf).join(", ")];
    });
    const content = rows.length ? table(["Batch", "State", "Project", "Started", "Cost", "Tasks"], rows) : empty("There are no batches yet. Start one with `apx batch run FILE`.");
    return [...warnings(replies.flatMap((reply) => reply.warnings)), content];
  }

  await show(load());
  poll(2000, signal, () => show(load()));
  return [h("h1", {}, "Batches"), ...missingProjects(registered), list];
}
