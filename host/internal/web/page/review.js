// One batch, as the morning's review.

import { get, post } from "./api.js";
import { costOf, countOf } from "./batches.js";
import { count, dollars, when } from "./format.js";
import { action } from "./forms.js";
import { landing } from "./landing.js";
import { poll, update } from "./live.js";
import { taskCard } from "./task.js";
import { badge, facts, fill, h, problem, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/**
 * What the parts of the view share.
 * @typedef {object} Batch
 * @property {(route: string) => string} path gives the path of one of its routes
 * @property {() => Promise<void>} refresh
 * @property {AbortSignal} signal
 */

/** So many tasks are listed at first, and with each Show more. */
const tasksListed = 200;

/** @param {import("./ui.js").Visit} visit */
export async function batch({ signal, name, query }) {
  const project = query.get("project") ?? "0";
  const repository = query.get("repository");
  const within = repository ? `?${new URLSearchParams({ repository })}` : "";
  const address = `#/batches/${encodeURIComponent(name)}?${new URLSearchParams(repository ? { project, repository } : { project })}`;
  /** @param {string} route */
  const path = (route) => `/projects/${encodeURIComponent(project)}/batches/${encodeURIComponent(name)}/${route}${within}`;
  const word = query.get("state");
  const [summary, outage, notice] = [h("div"), h("div"), h("div")];
  const tally = h("p", { className: "actions" });
  const cancel = action({ label: "Cancel batch", busy: "Cancelling…", notice, className: "danger" }, () => post(path("cancel"), {}).then(refresh));
  const land = landing({ path, refresh, signal });
  const list = taskList({ path, refresh, signal });
  let latest = 0;

  /** @param {Json} b */
  function draw(b) {
    cancel.hidden = !b.at_work;
    update(summary, summaryOf(b));
    const links = /** @type {Json[]} */ (b.tally).map((counted) => h("a", { href: `${address}&state=${counted.word}` }, countOf(counted)));
    update(tally, links, word && h("a", { href: address }, `Showing only ${word.replace("_", " ")}; show all`));
    land.draw(b);
    list.draw(b.tasks, word);
  }

  /** @returns {Promise<void>} */
  async function refresh() {
    const ticket = ++latest;
    try {
      const b = await get(path("review"), signal);
      if (ticket !== latest) return;
      update(outage);
      draw(b);
    } catch (error) {
      if (ticket === latest) update(outage, problem(error));
    }
  }

  draw(await get(path("review"), signal));
  poll(1500, signal, refresh);
  const heading = h("div", { className: "heading" }, h("h1", {}, `Batch ${name}`), cancel);
  return [h("div", { className: "review" }, heading, outage, notice, summary, land.element, h("div", { className: "heading" }, tally, list.sort), list.element)];
}

/** @param {Json} b @returns {import("./ui.js").Child[]} */
const summaryOf = (b) => [
  facts({
    State: badge(b.word),
    "Need you": count(b.need_person),
    Repository: b.repository_name,
    Started: when(b.started),
    Cost: costOf(b),
    "Cost limit": b.max_total_cost > 0 && dollars(b.max_total_cost),
    File: b.file,
  }),
  b.paused && problem(`It is paused: ${b.paused}`),
  b.stopped && problem(`It stopped: ${b.stopped}`),
  ...warnings([...b.warnings, ...b.notes]),
];

/**
 * A task keeps its place until the user asks for the daemon's order again, so that no button slides under the pointer.
 * @param {Batch} shared
 * @returns {{element: HTMLElement, sort: HTMLElement, draw: (tasks: Json[], word: string | null) => void}}
 */
function taskList(shared) {
  /** @type {Map<string, ReturnType<typeof taskCard>>} */
  const cards = new Map();
  /** @type {Map<string, Json>} */
  let known = new Map();
  /** The names in the daemon's order, and in that of the screen. @type {string[][]} */
  let [wanted, placed] = [[], []];
  let limit = tasksListed;
  const list = h("div");
  const sort = h("button", { type: "button", onclick: sortAgain }, "Sort again");
  const extent = h("span");
  const more = h("p", { className: "actions" }, extent, h("button", { type: "button", onclick: showMore }, "Show more"));

  function sortAgain() {
    placed = [];
    fill(list);
    show();
  }

  function showMore() {
    limit += tasksListed;
    show();
  }

  function show() {
    for (const name of placed.filter((name) => !known.has(name))) cards.get(name)?.element.remove();
    placed = [...new Set([...placed, ...wanted])].filter((name) => known.has(name));
    for (const name of placed.slice(0, limit)) {
      const card = cards.get(name) ?? taskCard(shared, name);
      cards.set(name, card);
      card.draw(/** @type {Json} */ (known.get(name)));
      if (!card.element.parentNode) list.append(card.element);
    }
    sort.disabled = placed.join("\n") === wanted.join("\n");
    more.hidden = placed.length <= limit;
    update(extent, `${count(limit)} of ${count(placed.length)}`);
  }

  /** @param {Json[]} tasks @param {string | null} word the only one to list, if any */
  function draw(tasks, word) {
    known = new Map(tasks.map((task) => [task.name, task]));
    wanted = tasks.filter((task) => !word || task.word === word).map((task) => task.name);
    show();
  }
  return { element: h("div", {}, list, more), sort, draw };
}
