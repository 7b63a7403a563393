import { get } from "./api.js";
import { field, scopeOptions, select } from "./forms.js";
import { loader } from "./live.js";
import { badge, empty, fill, h, shortened, table, withCode } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** What is installed, under one project's pins. @param {import("./ui.js").Visit} visit */
export async function runtimes({ signal }) {
  const project = select("project", scopeOptions(await get("/projects", signal)));
  const list = h("div");
  const show = loader(list);

  /** @param {boolean} refresh */
  async function load(refresh) {
    fill(list, empty("Asking each CLI for its version…"));
    await show(get(`/env/detect?project=${project.value}&refresh=${refresh}`, signal).then(rows));
  }

  project.onchange = () => load(false);
  load(false);
  const again = h("button", { onclick: () => load(true) }, "Check again");
  return [h("h1", {}, "Runtimes"), h("div", { className: "filters" }, field("Under the pins of", project), again), list];
}

/** @param {Json} probe @returns {boolean} */
const isMissing = (probe) => probe.reason === "not found";

/** @param {Json[]} probes */
function rows(probes) {
  const found = probes.filter((p) => p.category === "runtime");
  if (found.length === 0) return empty("No plugin was found. Put the `apx-runtime-*` programs beside `apx`.");
  const advice =
    "Missing means not on the daemon's own PATH, which is the one that it was started with. " +
    "If a CLI works in your terminal, run `apx daemon restart` there.";
  return [table(["Runtime", "CLI", "Version", "Plugin", "Pin", "Note"], found.map(row)), found.some(isMissing) && empty(advice)];
}

/** @param {Json} probe */
function row(probe) {
  const missing = isMissing(probe);
  const note = missing && probe.install_hint ? h("code", {}, probe.install_hint) : withCode([probe.reason, probe.hint].filter(Boolean).join("; "));
  const state = probe.installed ? "installed" : missing ? "missing" : "unusable";
  return [h("b", {}, shortened(probe.id)), badge(state), shortened(probe.version), probe.plugin_version, badge(probe.pin), note];
}
