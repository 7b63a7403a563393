import { get } from "./api.js";
import { count, dollars, empty, field, h, loader, section, select, table } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */

const colours = 8;
/** @type {Record<string, {of: (usage: Json) => number, show: (n: number) => string}>} */
const measures = {
  Tokens: { of: (u) => (u.input_tokens ?? 0) + (u.output_tokens ?? 0), show: (n) => n.toLocaleString("en", { notation: "compact" }) },
  Runs: { of: (u) => u.runs, show: count },
  Cost: { of: (u) => u.cost_usd ?? 0, show: dollars },
};

/** Usage by day and runtime. @param {import("./ui.js").Visit} visit */
export async function usage({ signal }) {
  const measure = select("measure", Object.keys(measures));
  const periods = ["7", "14", "30", "90"].map((days) => /** @type {[string, string]} */ ([days, `Last ${days} days`]));
  const period = select("days", periods, "14");
  const content = h("div");

  const show = loader(content);
  /** @param {Json} data */
  const draw = (data) =>
    data.runtimes.length ? [chart(data, measure.value), totals(data.runtimes)] : empty("There were no runs in this period. Choose a longer one, or start a run.");
  const load = () => show(get(`/usage?days=${period.value}`, signal).then(draw));

  await load();
  return [h("h1", {}, "Usage"), h("div", { className: "filters", onchange: load }, field("Show", measure), field("Period", period)), content];
}

/** A bar for each day, stacked by runtime. @param {Json} data @param {string} name */
function chart(data, name) {
  const { of, show } = measures[name];
  const days = /** @type {Json[]} */ (data.days);
  const names = /** @type {Json[]} */ (data.runtimes).map((u) => u.group);
  const top = Math.max(...days.map((day) => /** @type {Json[]} */ (day.runtimes).reduce((sum, u) => sum + of(u), 0)));
  if (top === 0) return empty("No run in this period reported this number.");

  const bars = days.map((day) => {
    const parts = /** @type {Json[]} */ (day.runtimes).filter(of);
    const label = `${day.day}: ${parts.map((u) => `${u.group} ${show(of(u))}`).join(", ") || "nothing"}`;
    const stack = parts.map((u) => {
      const part = h("i", { className: `series${names.indexOf(u.group) % colours}` });
      part.style.height = `${(100 * of(u)) / top}%`;
      return part;
    });
    return h("div", { role: "img", title: label, ariaLabel: label }, stack);
  });
  /** @param {string[]} labels */
  const spans = (labels) => labels.map((label) => h("span", {}, label));
  const dates = [days[0], days[days.length >> 1], days[days.length - 1]].map((day) => day.day.slice(5));
  return h(
    "figure",
    { className: "chart" },
    h("div", { className: "scale" }, spans([show(top), show(top / 2), "0"])),
    h("div", { className: "bars" }, bars),
    h("div", { className: "dates" }, spans(dates)),
    h(
      "figcaption",
      {},
      names.map((runtime, i) => h("span", {}, h("i", { className: `series${i % colours}` }), runtime)),
    ),
  );
}

/** @param {Json[]} runtimes */
function totals(runtimes) {
  /** @param {string} sum @param {number} without @param {number} runs */
  const partly = (sum, without, runs) => (without && without < runs ? `${sum} + ${without} unknown` : sum);
  const rows = runtimes.map((u) => [
    h("b", {}, u.group),
    count(u.runs),
    partly(count(u.input_tokens), u.runs_without_tokens, u.runs),
    partly(count(u.output_tokens), u.runs_without_tokens, u.runs),
    partly(dollars(u.cost_usd), u.runs_without_cost, u.runs),
  ]);
  return section("Totals", table(["Runtime", "Runs", "Tokens in", "Tokens out", "Cost"], rows));
}
