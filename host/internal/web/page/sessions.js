import { get } from "./api.js";
import { clip, took, when } from "./format.js";
import { field, offer, projectOptions, scopeOptions, select } from "./forms.js";
import { loader, poll } from "./live.js";
import { caution, empty, h, sessionLink, shortened, standing, table, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {import("./forms.js").Option} Option */

const pageSize = 50;
const statuses = ["running", "completed", "failed", "timed_out", "cancelled", "interrupted"];
/** @type {Option} */
const all = ["", "All"];

/** The newest sessions of every project, kept up to date. @param {import("./ui.js").Visit} visit */
export async function sessions({ signal, query }) {
  const [projects, runtimes] = await Promise.all([get("/projects", signal), runtimeNames(signal)]);
  const agents = await agentsOf(projects, signal);
  const agent = select("agent", [all, ...agents], query.get("agent"));
  /** @param {string} name @param {string} placeholder @param {string | null} [value] */
  const input = (name, placeholder, value = query.get(name)) => h("input", { name, placeholder, value: value ?? "" });
  const labels = query.has("label") ? query.getAll("label") : [""];
  const filters = h(
    "form",
    { className: "filters search", role: "search" },
    field("Search", input("grep", "In the prompt, the reply or the result")),
    field("Changed file", input("file", "parser.go")),
    labels.map((label) => field("Label", input("label", "KEY=VALUE", label))),
    field("Project", select("project", [all, ...scopeOptions(projects)], query.get("project"))),
    field("Agent", agent),
    field("Runtime", select("runtime", [all, ...runtimes.names], query.get("runtime"))),
    field("Status", select("status", [all, ...statuses], query.get("status"))),
    field("Since", input("since", "2026-01-31, 7d")),
    field("Until", input("until", "2026-02-28, 2h")),
  );
  const unknown = [...query.keys()].filter((key) => key !== "offset" && !new FormData(filters).has(key));
  const list = h("div");
  const show = loader(list);
  let offset = Math.max(0, Number.parseInt(query.get("offset") ?? "", 10) || 0);

  /** An agent that has been deleted keeps its sessions, so it can be chosen too. @param {Json[]} data */
  function offerAgentsOf(data) {
    const more = data.map((s) => s.agent).filter((slug) => slug && !agents.has(slug));
    for (const slug of more) agents.add(slug);
    if (more.length > 0) offer(agent, [all, ...agents], agent.value);
  }

  /** @param {URLSearchParams} chosen @param {number} offset */
  async function load(chosen, offset) {
    const page = await get(`/runtime-sessions?${chosen}&limit=${pageSize}&offset=${offset}`, signal);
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
  return [h("h1", {}, "Sessions"), ...warnings(remarks), filters, list];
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

/** @param {Json[]} data */
const rows = (data) =>
  table(
    ["Session", "Status", "Project", "Agent", "Runtime", "Started", "Time", "Task and result"],
    data.map((s) => [
      sessionLink(s.name),
      h("span", { className: "stack" }, standing(s), caution(s)),
      s.project_id !== 0 && shortened(s.project_name),
      shortened(s.agent),
      shortened(s.runtime),
      when(s.started),
      took(s),
      [
        h("b", { className: "clamp", title: s.title }, s.batch && `Batch ${s.batch}: `, s.title),
        h("span", { className: "clamp" }, clip(s.result || s.error, 300)),
      ],
    ]),
    data.map((s) => s.path),
  );

/** @param {URLSearchParams} chosen @param {number} offset */
function nothing(chosen, offset) {
  if (offset > 0) return empty("This page is past the end of the list. ", h("a", { href: addressOf(chosen, 0) }, "Go to the first"), ".");
  if (chosen.size) return empty("No session matches these filters. ", h("a", { href: "#/sessions" }, "Clear them"), ".");
  return empty("There are no sessions yet. Use `apx run` in a terminal, or ", h("a", { href: "#/new" }, "start a run"), ".");
}
