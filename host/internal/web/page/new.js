import { get, installedRuntimes } from "./api.js";
import { checkbox, field, form, offer, projectOptions, select, withDraft } from "./forms.js";
import { launch } from "./launch.js";
import { chosenOptions, optionFields } from "./options.js";
import { recall } from "./storage.js";
import { empty, fill, h, missingProjects, problem, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./forms.js").Values} Values */

const draftKey = "draft new";

/** The form that starts a run. @param {import("./ui.js").Visit} visit */
export async function newRun({ signal }) {
  const registered = await get("/projects", signal);
  const projects = projectOptions(registered);
  const heading = [h("h1", {}, "New run"), ...missingProjects(registered)];
  if (projects.length === 0) {
    return [...heading, empty("There is no project to run in. Run `apx init` in your project's folder, and reload this page.")];
  }
  const draft = /** @type {Values} */ (recall(draftKey) ?? {});
  const project = select("project", projects, draft.project);
  const agent = select("agent", []);
  const runtime = select("runtime", []);
  const notice = h("div");
  /** The project whose agents are on offer. */
  let loaded = "";

  /** @param {Values} chosen */
  async function loadChoices(chosen) {
    const id = project.value;
    loaded = "";
    try {
      const loads = [get(`/projects/${id}/agents`, signal), get(`/projects/${id}/agent-warnings`, signal), installedRuntimes(id, signal)];
      const [agents, leftOut, runtimes] = await Promise.all(loads);
      if (id !== project.value) return;
      offer(agent, [.../** @type {Json[]} */ (agents).map((a) => a.slug), ["", "No agent"]], chosen.agent);
      offer(runtime, runtimes, chosen.runtime);
      const advice = runtimes.length === 0 && empty("No coding CLI is installed. ", h("a", { href: "#/runtimes" }, "See how to install one"), ".");
      fill(notice, warnings(leftOut.warnings), advice);
      loaded = id;
    } catch (error) {
      if (id === project.value) fill(notice, problem(error), h("button", { type: "button", onclick: () => loadChoices(chosen) }, "Load again"));
    }
  }
  project.onchange = async () => {
    await loadChoices({ runtime: runtime.value });
    agent.dispatchEvent(new Event("input", { bubbles: true })); // the draft still has the other project's agent
  };
  await loadChoices(draft);

  /** @param {Values} values */
  async function start(values) {
    if (loaded !== values.project) throw new Error("The project's agents and runtimes have not loaded, so nothing was started.");
    const path = `/projects/${values.project}${values.agent ? `/agents/${values.agent}` : ""}/runtime`;
    const { runtime, permission, prompt } = values;
    // An empty box leaves the sandbox to the user's settings, which false would overrule.
    const confined = values.sandbox ? { sandbox: true } : {};
    const body = { runtime, permission, prompt, worktree: Boolean(values.worktree), background: true, ...confined, ...chosenOptions(values) };
    await launch(path, body, draftKey);
  }
  const permission = select("permission", [["", "Default"], "read-only", "edit", "full"], draft.permission);
  const controls = [
    h("div", { className: "filters" }, field("Project", project), field("Agent", agent), field("Runtime", runtime), field("Permission", permission)),
    notice,
    field("Prompt", h("textarea", { name: "prompt", rows: 8, required: true, autofocus: true })),
    checkbox("worktree", "Work on a copy of my files, in a git worktree"),
    checkbox("sandbox", "Hide my other files and the network from it, in the sandbox"),
    optionFields(draft, false),
  ];
  return [...heading, withDraft(draftKey, form("Start run", start, ...controls))];
}
