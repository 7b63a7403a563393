import { get } from "./api.js";
import { clip, plural, took, when } from "./format.js";
import { field, offer, projectOptions, scopeOptions, select } from "./forms.js";
import { loader, poll } from "./live.js";
import { placeOf, repositoryOptions } from "./places.js";
import { caution, empty, h, sessionLink, shortened, standing, table, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./forms.js").Option} Option */

const pageSize = 50;
const words = ["running", "passed", "done", "unchanged", "needs_review", "unchecked", "blocked", "check_failed", "timed_out", "cancelled", "interrupted"];
/** @type {Option[]} */
const outcomes = [["failed,check_failed", "failed, or its check did"], ...words.map((word) => /** @type {Option} */ ([word, word.replace("_", " ")])), ["failed", "failed itself"]];
/** @type {Option} */
const all = ["", "All"];

/** The newest runs of every project, kept up to date. @param {import("./ui.js").Visit} visit */
export async function sessions({ signal, query }) {
  const [projects, repositories, runtimes] = await Promise.all([get("/projects", signal), get("/repositories", signal), runtimeNames(signal)]);
  const agents = await agentsOf(projects, signal);
  const agent = select("agent", [all, ...agents], query.get("agent"));
  /** @param {string} name @param {string} placeholder @param {string | null} [value] */
  const input = (name, placeholder, value = query.get(name)) => h("input", { name, placeholder, value: value ?? "" });
  const labels = query.has("label") ? query.getAll("label") : [""];
  const filters = h(
    "form",
    { className: "filters search", role: "search" },
    field("Search", input("grep", "Name, id, batch, task or reply")),
    field("Changed file", input("file", "parser.go")),
    labels.map((label) => field("Label", input("label", "KEY=VALUE", label))),
    field("Project", select("project", [all, ...scopeOptions(projects), ...repositoryOptions(repositories)], query.get("project"))),
    field("Agent", agent),
    field("Runtime", select("runtime", [all, ...runtimes.names], query.get("runtime"))),
    field("Outcome", select("outcome", [all, ...outcomes], query.get("outcome"))),
    query.has("status") && field("An attempt's status", input("status", "failed")), // A bookmark may have one.
    field("Since", input("since", "2026-01-31, 7d")),
    field("Until", input("until", "2026-02-28, 2h")),
  );
  const unknown = [...query.keys()].filter((key) => key !== "offset" && !new FormData(filters).has(key));
  const list = h("div");
  const show = loader(list);
  let offset = Math.max(0, Number.parseInt(query.get("offset") ?? "", 10) || 0);

  /** An agent that has been deleted keeps its sessions, so it can be chosen too. @param {Json[]} data */
  function offerAgentsOf(data) {
    const more = data.map((run) => run.last.agent).filter((slug) => slug && !agents.has(slug));
    for (const slug of more) agents.add(slug);
    if (more.length > 0) offer(agent, [all, ...agents], agent.value);
  }

  /** @param {URLSearchParams} chosen @param {number} offset */
  async function load(chosen, offset) {
    const page = await get(`/runs?${filterOf(chosen)}&limit=${pageSize}&offset=${offset}`, signal);
    offerAgentsOf(page.data);
    return [h("div", {}, warnings(page.warnings)), ...(page.data.length ? [rows(page.data), pager(chosen, page.meta)] : [nothing(chosen, offset)])];
  }

  const chosen = () => new URLSearchParams([...new FormData(filters)].flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
  const refresh = () => show(load(chosen(), offset));
  let typing = 0;
  filters.oninput = filters.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    offset = 0;
    history.replaceState(history.state, "", addressOf(chosen(), 0));
    clearTimeout(typing);
    typing = setTimeout(refresh, 150); // not a search for each letter
  };
  await refresh();
  poll(1500, signal, refresh);
  const remarks = [...runtimes.warnings, ...unknown.map((key) => `the address has "${key}", which is no filter`)];
  return [h("h1", {}, "Runs"), ...warnings(remarks), filters, list];
}

/** The address's choices as the daemon takes them. @param {URLSearchParams} chosen @returns {URLSearchParams} */
function filterOf(chosen) {
  const filter = new URLSearchParams(chosen);
  for (const [key, value] of Object.entries(placeOf(chosen.get("project") ?? ""))) filter.set(key, value);
  filter.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  return filter;
}

/** A mistake in runtimes.toml must not hide the sessions. @param {AbortSignal} signal @returns {Promise<{names: string[], warnings: string[]}>} */
async function runtimeNames(signal) {
  try {
    const { runtimes } = await get("/runtimes", signal);
    return { names: runtimes, warnings: [] };
  } catch (error) {
    return { names: [], warnings: [`the runtimes cannot be listed: ${/** @type {Error} */ (error).message}`] };
  }
}

/** A project whose agents cannot be read still has them in its sessions. @param {Json[]} projects @param {AbortSignal} signal @returns {Promise<Set<string>>} */
async function agentsOf(projects, signal) {
  const lists = await Promise.all(projectOptions(projects).map(([id]) => get(`/projects/${id}/agents`, signal).catch(() => [])));
  const slugs = lists.flat().map((agent) => agent.slug);
  return new Set(slugs.sort());
}

/** @param {URLSearchParams} chosen @param {number} offset @returns {string} */
function addressOf(chosen, offset) {
  const place = new URLSearchParams(offset > 0 ? [...chosen, ["offset", String(offset)]] : chosen);
  return `#/sessions${place.size ? `?${place}` : ""}`;
}

/** @param {URLSearchParams} chosen @param {Json} meta */
function pager(chosen, meta) {
  const newer = meta.offset > 0 && h("a", { href: addressOf(chosen, meta.offset - pageSize) }, "Newer");
  const older = meta.has_more && h("a", { href: addressOf(chosen, meta.offset + pageSize) }, "Older");
  const place = meta.pageCount ? `Page ${meta.page} of ${meta.pageCount}` : `Page ${meta.page}`;
  return (newer || older) && h("div", { className: "actions" }, newer, h("span", {}, place), older);
}

/** @param {Json[]} runs */
function rows(runs) {
  const element = table(
    ["Run", "Outcome", "Project", "Agent", "Runtime", "Started", "Time", "Task and result"],
    runs.map(({ name, title, started, attempts, batch, place, last }) => [
      [sessionLink(name), attempts > 1 && h("small", {}, plural(attempts, "attempt"))],
      h("span", { className: "stack" }, standing(last), caution(last)),
      shortened(place),
      shortened(last.agent),
      shortened(last.runtime),
      when(started),
      took({ ...last, started }),
      [
        h("b", { className: "clamp", title }, batch && `Batch ${batch}: `, title),
        h("span", { className: "clamp" }, clip(last.blocked || last.result || last.error, 300)),
      ],
    ]),
    runs.map((run) => `${run.place} ${run.name}`),
  );
  element.classList.add("runs");
  return element;
}

/** @param {URLSearchParams} chosen @param {number} offset */
function nothing(chosen, offset) {
  if (offset > 0) return empty("This page is past the end of the list. ", h("a", { href: addressOf(chosen, 0) }, "Go to the first"), ".");
  if (chosen.size) return empty("No run matches these filters. ", h("a", { href: "#/sessions" }, "Clear them"), ".");
  return empty("There are no runs yet. Use `apx run` in a terminal, or ", h("a", { href: "#/new" }, "start a run"), ".");
}
