import { get, installedRuntimes } from "./api.js";
import { plural } from "./format.js";
import { checkbox, field, form, offer, projectOptions, select, valuesOf, withDraft } from "./forms.js";
import { launch } from "./launch.js";
import { chosenOptions, optionFields } from "./options.js";
import { placeOf, queryOf, repositoryOptions } from "./places.js";
import { recall } from "./storage.js";
import { empty, fill, h, missingProjects, problem, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./forms.js").Values} Values */

const draftKey = "draft new";
const lastPlaceKey = "apx-project";

/** The form that starts a run. @param {import("./ui.js").Visit} visit */
export async function newRun({ signal }) {
  const [registered, repositories] = await Promise.all([get("/projects", signal), get("/repositories", signal)]);
  const places = [...projectOptions(registered), ...repositoryOptions(repositories)];
  const heading = [h("h1", {}, "New run"), ...missingProjects(registered)];
  if (places.length === 0) {
    return [...heading, empty("There is nowhere to run yet. Use `apx run` once in a git repository, or `apx init` in any folder, and reload this page.")];
  }
  const draft = /** @type {Values} */ (recall(draftKey) ?? {});
  const lastPlace = places.find(([value]) => value === localStorage.getItem(lastPlaceKey))?.[0];
  const project = select("project", places, draft.project ?? lastPlace);
  const agent = select("agent", []);
  const runtime = select("runtime", []);
  const fallback = select("fallback", []);
  const permission = select("permission", [["", "Default"], "read-only", "edit", "full"], draft.permission);
  const asksForCheck = checkbox("project_check", "Run the project's check");
  const checkBox = /** @type {HTMLInputElement} */ (asksForCheck.firstChild);
  const notice = h("div");
  const checkNotice = h("div", { className: "outlook", ariaLive: "polite" });
  const controls = [
    h("div", { className: "filters" }, field("Project", project), field("Agent", agent), field("Runtime", runtime), field("Fall back to", fallback), field("Permission", permission)),
    notice,
    field("Prompt", h("textarea", { name: "prompt", rows: 8, required: true, autofocus: true })),
    checkbox("worktree", "Work on a copy of my files, in a git worktree"),
    checkbox("sandbox", "Hide my other files and the network from it, in the sandbox"),
    asksForCheck,
    checkNotice,
    optionFields(draft, false),
  ];
  const element = withDraft(draftKey, form("Start run", start, ...controls));
  /** The place whose agents are on offer. */
  let loaded = "";
  let latestOutlook = 0;

  /** @param {Values} chosen */
  async function loadChoices(chosen) {
    const place = project.value;
    const id = placeOf(place).project;
    loaded = "";
    try {
      const loads = [get(`/projects/${id}/agents`, signal), get(`/projects/${id}/agent-warnings`, signal), installedRuntimes(id, signal)];
      const [agents, leftOut, runtimes] = await Promise.all(loads);
      if (place !== project.value) return;
      offer(agent, [["", "No agent"], .../** @type {Json[]} */ (agents).map((a) => a.slug)], chosen.agent);
      offer(runtime, [["", "Default"], ...runtimes], chosen.runtime);
      offer(fallback, [["", "None"], ...runtimes], chosen.fallback);
      const advice = runtimes.length === 0 && empty("No coding CLI is installed. ", h("a", { href: "#/runtimes" }, "See how to install one"), ".");
      fill(notice, warnings(leftOut.warnings), advice);
      loaded = place;
      await loadOutlook();
    } catch (error) {
      if (place === project.value) fill(notice, problem(error), h("button", { type: "button", onclick: () => loadChoices(chosen) }, "Load again"));
    }
  }

  /** Shows what the user's settings add to the choices so far. */
  async function loadOutlook() {
    // Naming the agent's runtime in a list would lift the limit on one that a repository has chosen.
    fallback.disabled = !runtime.value;
    fallback.title = fallback.disabled ? "Choose a runtime first" : "";
    const ticket = ++latestOutlook;
    const values = valuesOf(element);
    const { project: id, repository } = placeOf(values.project);
    const asked = { repository, agent: values.agent, ...settingsOf(values), project_check: checkBox.checked };
    try {
      const outlook = await get(`/projects/${id}/outlook${queryOf(asked)}`, signal);
      if (ticket !== latestOutlook) return;
      runtime.options[0].text = outlook.default_runtime ? `Default (${outlook.default_runtime})` : "Choose one";
      runtime.required = !outlook.default_runtime;
      checkBox.disabled = asksForCheck.hidden = !outlook.check_is_optional;
      fill(checkNotice, checkLine(outlook));
    } catch (error) {
      if (ticket === latestOutlook) fill(checkNotice, problem(error));
    }
  }

  /** @param {Values} values */
  async function start(values) {
    if (loaded !== values.project) throw new Error("The project's agents and runtimes have not loaded, so nothing was started.");
    const { project: id, repository } = placeOf(values.project);
    const path = `/projects/${id}${values.agent ? `/agents/${values.agent}` : ""}/runtime${queryOf({ repository })}`;
    // An empty box leaves the sandbox to the user's settings, which false would overrule.
    const confined = values.sandbox ? { sandbox: true } : {};
    await launch(path, { prompt: values.prompt, background: true, ...settingsOf(values), ...confined, ...chosenOptions(values) }, { draftKey });
    localStorage.setItem(lastPlaceKey, values.project);
  }

  element.onchange = async ({ target }) => {
    if (target === project) {
      await loadChoices({ runtime: runtime.value, fallback: fallback.value });
      agent.dispatchEvent(new Event("input", { bubbles: true })); // The draft still has the other project's agent.
    } else if (loaded && target instanceof HTMLElement && target.matches("select, [type=checkbox]")) {
      await loadOutlook();
    }
  };
  await loadChoices(draft);
  return [...heading, element];
}

/** The keys that a run and its outlook share. @param {Values} values */
const settingsOf = ({ runtime, fallback, permission, worktree, project_check }) => ({
  runtime: fallback && fallback !== runtime ? `${runtime},${fallback}` : runtime,
  permission,
  worktree: Boolean(worktree),
  project_check: Boolean(project_check),
});

/** @param {Json} outlook @returns {HTMLElement} */
function checkLine({ check, retries, no_check }) {
  if (!check) return empty(`No check: ${no_check}.`);
  return h("p", {}, "Check: ", h("code", {}, check), retries ? `, with up to ${plural(retries, "retry", "retries")}.` : ", with no retry.");
}
