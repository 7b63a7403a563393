import { get } from "./api.js";
import { empty, field, fill, h, problem, projectOptions, select, sessionLink, sleep, standing, table, took, when } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

const pageSize = 50;
const statuses = ["running", "completed", "failed", "timed_out", "cancelled", "interrupted"];

/** The newest sessions of every project, kept up to date. @param {import("./ui.js").Visit} visit */
export async function sessions({ signal, query }) {
  const [projects, { runtimes }] = await Promise.all([get("/projects", signal), get("/runtimes", signal)]);
  const filters = h(
    "form",
    { className: "filters", role: "search" },
    field("Project", select("project", [["", "All"], ...projectOptions(projects), ["0", "No project"]], query.get("project"))),
    field("Runtime", select("runtime", [["", "All"], ...runtimes], query.get("runtime"))),
    field("Status", select("status", [["", "All"], ...statuses], query.get("status"))),
    field("Agent", h("input", { name: "agent", value: query.get("agent") ?? "", placeholder: "Any" })),
  );
  const list = h("div");
  let offset = Number(query.get("offset")) || 0;
  let shown = "";
  let latest = 0;

  async function refresh() {
    const ticket = ++latest;
    const chosen = new URLSearchParams([...new FormData(filters)].flatMap(([k, v]) => (v ? [[k, String(v)]] : [])));
    const project = chosen.get("project");
    const path = `${project ? `/projects/${project}` : ""}/runtime-sessions?${chosen}&limit=${pageSize}&offset=${offset}`;
    const page = await get(path, signal).catch((error) => ({ error: error.message }));
    if (ticket !== latest || signal.aborted) return;
    const place = new URLSearchParams(offset ? [...chosen, ["offset", String(offset)]] : chosen);
    history.replaceState(null, "", `#/sessions${place.size ? `?${place}` : ""}`);
    const state = JSON.stringify([page, page.data?.map(took)]);
    if (state === shown) return;
    shown = state;
    const focused = list.contains(document.activeElement) && document.activeElement?.textContent;
    fill(list, page.error ? problem(page.error) : page.data.length ? [rows(page.data), pager(page.meta)] : nothing(chosen));
    const controls = [.../** @type {NodeListOf<HTMLElement>} */ (list.querySelectorAll("a, button:enabled"))];
    if (focused) (controls.find((control) => control.textContent === focused) ?? controls.at(-1))?.focus({ preventScroll: true });
  }

  /** @param {Json} meta */
  function pager(meta) {
    /** @param {string} label @param {number} step @param {boolean} possible */
    const turn = (label, step, possible) => {
      const onclick = () => {
        offset += step;
        refresh();
      };
      return h("button", { disabled: !possible, onclick }, label);
    };
    const place = meta.pageCount ? `Page ${meta.page} of ${meta.pageCount}` : `Page ${meta.page}`;
    return (
      (offset > 0 || meta.has_more) &&
      h("div", { className: "actions" }, turn("Newer", -pageSize, offset > 0), h("span", {}, place), turn("Older", pageSize, meta.has_more))
    );
  }

  filters.oninput = filters.onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    offset = 0;
    refresh();
  };
  await refresh();
  (async () => {
    for (await sleep(1500); !signal.aborted; await sleep(1500)) {
      if (!document.hidden) await refresh();
    }
  })();
  return [h("h1", {}, "Sessions"), filters, list];
}

/** @param {Json[]} data */
const rows = (data) =>
  table(
    ["Session", "Status", "Project", "Agent", "Runtime", "Started", "Time", "Task and result"],
    data.map((s) => [
      sessionLink(s.name),
      standing(s),
      s.project_id === 0 ? "" : s.project_name,
      s.agent,
      s.runtime,
      when(s.started),
      took(s),
      h("span", { className: "clamp" }, s.batch && `Batch ${s.batch}: `, h("b", {}, s.title.slice(0, 60)), " ", (s.result || s.error).slice(0, 300)),
    ]),
  );

/** @param {URLSearchParams} chosen */
const nothing = (chosen) =>
  chosen.size
    ? empty("No session matches these filters. Set one of them back to All.")
    : empty("There are no sessions yet. Use `apx run` in a terminal, or ", h("a", { href: "#/new" }, "start a run"), ".");
