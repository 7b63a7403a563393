import { get, post } from "./api.js";
import { empty, field, form, h, loader, projectOptions, select } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** The form that starts a run. @param {import("./ui.js").Visit} visit */
export async function newRun({ signal }) {
  const [projects, probes] = await Promise.all([get("/projects", signal), get("/env/detect", signal)]);
  const title = h("h1", {}, "New run");
  const installed = /** @type {Json[]} */ (probes).filter((p) => p.category === "runtime" && p.installed).map((p) => p.id);
  if (projectOptions(projects).length === 0) {
    return [title, empty("No project is registered. Run `apx init` in your project's folder, and reload this page.")];
  }
  if (installed.length === 0) {
    return [title, empty("No coding CLI is installed. ", h("a", { href: "#/runtimes" }, "See how to install one"), ".")];
  }

  const project = select("project", projectOptions(projects));
  const agent = h("div");
  const show = loader(agent);
  /** @param {Json[]} agents */
  const choice = (agents) => field("Agent", select("agent", [...agents.map((a) => a.slug), ["", "No agent"]]));
  const loadAgents = () => show(get(`/projects/${project.value}/agents`, signal).then(choice));
  project.onchange = loadAgents;
  await loadAgents();

  /** @param {Record<string, string>} values */
  async function start({ project, agent, runtime, permission, prompt, worktree, sandbox }) {
    const path = `/projects/${project}${agent ? `/agents/${agent}` : ""}/runtime`;
    // An empty box leaves the sandbox to the user's settings, which false would overrule.
    const confined = sandbox ? { sandbox: true } : {};
    const started = await post(path, { runtime, permission, prompt, worktree: Boolean(worktree), background: true, ...confined });
    location.hash = `/sessions/${started.apc_session}`;
  }
  const choices = h(
    "div",
    { className: "filters" },
    field("Project", project),
    agent,
    field("Runtime", select("runtime", installed)),
    field("Permission", select("permission", [["", "Default"], "read-only", "edit", "full"])),
  );
  const prompt = field("Prompt", h("textarea", { name: "prompt", rows: 8, required: true, autofocus: true }));
  const worktree = h("label", { className: "check" }, h("input", { type: "checkbox", name: "worktree" }), "Work on a copy of my files, in a git worktree");
  const sandbox = h("label", { className: "check" }, h("input", { type: "checkbox", name: "sandbox" }), "Hide my other files and the network from it, in the sandbox");
  return [title, form("Start run", start, choices, prompt, worktree, sandbox)];
}
