import { get } from "./api.js";
import { dollars, when } from "./format.js";
import { loader, poll } from "./live.js";
import { empty, h, section, shortened, standing, table, withCode } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** Each pool's workers, queue and latest runs, kept up to date. @param {import("./ui.js").Visit} visit */
export async function pools({ signal }) {
  const names = /** @type {string[]} */ ((await get("/pools", signal)).pools);
  // Each loads by itself, so that one that is out of reach holds up no other.
  const sections = names.map((name) => {
    const content = h("div", { className: "pool" }, empty("Asking the pool…"));
    const show = loader(content);
    const refresh = () => show(get(`/pools/${name}`, signal).then(draw));
    refresh().then(() => poll(3000, signal, refresh));
    return section(`Pool ${name}`, content);
  });
  return [h("h1", {}, "Pools"), ...sections, names.length === 0 && empty("This machine knows no pool. Make one with `apx pool serve NAME`, or copy a pool's file into `~/.apx/pools`.")];
}

/** @param {Json} status */
function draw({ name, workers, queue, runs }) {
  return [
    workers.length > 0 ? table(["Worker", "Busy", "Permission", "Sandbox", "Runtimes"], workers.map(workerRow)) : empty(`It has no worker; start one with \`apx pool work ${name}\`.`),
    queue.length > 0 ? table(["Queued", "Runtime", "Oldest", "Waiting for"], queue.map(queueRow)) : empty("No task is queued."),
    runs.length > 0 && table(["Run", "Status", "Submitted", "User", "Runtime", "Worker", "Cost", "Task"], runs.map(runRow)),
  ];
}

/** @param {Json} worker */
function workerRow(worker) {
  const paused = Object.entries(worker.paused ?? {}).map(([runtime, reason]) => h("small", {}, withCode(`${runtime} is paused: ${reason}`)));
  const runtimes = [(worker.runtimes ?? []).join(", "), worker.draining && h("small", {}, "It is draining, and takes no new task."), ...paused];
  return [h("b", {}, worker.name), `${worker.busy} of ${worker.jobs}`, worker.permission, worker.sandbox ? "yes" : "no", runtimes];
}

/** @param {Json} line */
const queueRow = (line) => [`${line.tasks} queued`, shortened(line.runtime), when(line.oldest), line.blocked ? withCode(line.reason) : "a worker to become free"];

/** A run has no link, since its record is on the machine that sent it. @param {Json} run */
const runRow = (run) => [
  h("span", { className: "id" }, run.id),
  standing(run),
  when(run.submitted),
  shortened(run.user),
  shortened(run.runtime),
  shortened(run.worker),
  run.ended && dollars(run.cost_usd),
  h("span", { className: "clamp" }, run.subject),
];
