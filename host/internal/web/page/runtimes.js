import { get } from "./api.js";
import { badge, empty, field, fill, h, loader, projectOptions, select, table } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

/** What is installed, under one project's pins. @param {import("./ui.js").Visit} visit */
export async function runtimes({ signal }) {
  const project = select("project", [...projectOptions(await get("/projects", signal)), ["0", "No project"]]);
  const list = h("div");
  const show = loader(list);

  /** @param {boolean} refresh */
  async function load(refresh) {
    fill(list, empty("Asking each CLI for its version…"));
    const query = `?project=${project.value}`;
    const probes = get(`/env/detect${query}&refresh=${refresh}`, signal);
    await show(Promise.all([probes, get(`/plugins${query}`, signal)]).then((both) => rows(...both)));
  }

  project.onchange = () => load(false);
  load(false);
  const again = h("button", { onclick: () => load(true) }, "Check again");
  return [h("h1", {}, "Runtimes"), h("div", { className: "filters" }, field("Under the pins of", project), again), list];
}

/** @param {Json[]} probes @param {Json[]} plugins */
function rows(probes, plugins) {
  const found = probes.filter((p) => p.category === "runtime");
  if (found.length === 0) return empty("No plugin was found. Put the `apx-runtime-*` programs beside `apx`.");
  return table(
    ["Runtime", "CLI", "Version", "Plugin", "Pin", "Note"],
    found.map((probe) => {
      const plugin = plugins.find((p) => p.id === probe.plugin);
      const missing = probe.reason === "not found";
      const note = missing && probe.install_hint ? h("code", {}, probe.install_hint) : probe.reason;
      const state = probe.installed ? "installed" : missing ? "missing" : "unusable";
      return [h("b", {}, probe.id), badge(state), probe.version, plugin?.version, badge(plugin?.pin ?? "refused"), note];
    }),
  );
}
