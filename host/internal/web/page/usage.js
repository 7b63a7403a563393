import { get } from "./api.js";
import { count, dollars, partly, plural } from "./format.js";
import { field, scopeOptions, select } from "./forms.js";
import { loader } from "./live.js";
import { placeOf, queryOf, repositoryOptions } from "./places.js";
import { empty, h, section, shortened, table, warnings } from "./ui.js";

/** @typedef {import("./api.js").Json} Json */
/** @typedef {{of: (usage: Json) => number, without: (usage: Json) => number, show: (n: number) => string}} Measure */

/** @type {Record<string, Measure>} */
const measures = {
  Tokens: {
    of: (u) => (u.input_tokens ?? 0) + (u.output_tokens ?? 0),
    without: (u) => u.runs_without_tokens,
    show: (n) => n.toLocaleString("en", { notation: "compact" }),
  },
  Runs: { of: (u) => u.runs, without: () => 0, show: count },
  Cost: { of: (u) => u.cost_usd ?? 0, without: (u) => u.runs_without_cost, show: dollars },
};
const palette = ["#3d7dd8", "#e69f00", "#1fa67e", "#cc79a7", "#7ec8f0", "#d55e00", "#8b6fd6", "#8a939f"];
const coloursKey = "apx-colours";

/** Usage by day and runtime. @param {import("./ui.js").Visit} visit */
export async function usage({ signal, query }) {
  const [projects, repositories] = await Promise.all([get("/projects", signal), get("/repositories", signal)]);
  const measure = select("measure", Object.keys(measures), Object.keys(measures).find((name) => name === query.get("measure")));
  const periods = ["7", "14", "30", "90"].map((days) => /** @type {[string, string]} */ ([days, `Last ${days} days`]));
  const period = select("days", periods, query.get("days") || "14");
  const project = select("project", [["", "All"], ...scopeOptions(projects), ...repositoryOptions(repositories)], query.get("project"));
  const content = h("div");
  const show = loader(content);

  /** @param {Json} data */
  function draw(data) {
    const [first, last] = [data.days[0].day, data.days.at(-1).day];
    const [whose, flag] = scopeOf(project.value);
    const scope = empty(`${whose} runs from ${first} to ${last}, by the daemon's clock, as in \`apx usage ${flag}--since ${first}\`.`);
    const figures = data.total ? [chart(data, measures[measure.value]), totals(data)] : [empty("There were no runs in this period. Choose a longer one, or start a run.")];
    return [...warnings(data.warnings), scope, ...figures];
  }
  const load = () => show(get(`/usage${queryOf({ days: period.value, ...placeOf(project.value) })}`, signal).then(draw));
  function onchange() {
    history.replaceState(history.state, "", `#/usage${queryOf({ measure: measure.value, days: period.value, project: project.value })}`);
    load();
  }

  await load();
  const filters = h("div", { className: "filters", onchange }, field("Show", measure), field("Period", period), field("Project", project));
  return [h("h1", {}, "Usage"), filters, content];
}

/** Whose runs a choice counts, and the flags with which `apx usage` counts the same. @param {string} choice @returns {[string, string]} */
function scopeOf(choice) {
  if (placeOf(choice).repository) return ["This repository's", ""];
  return choice ? ["This project's", `--project ${choice} `] : ["Every project's", "--all "];
}

/** Gives each runtime a colour of its own, which this browser then keeps for it. @param {string[]} names @returns {(name: string) => HTMLElement} */
function swatches(names) {
  const known = [...new Set([...JSON.parse(localStorage.getItem(coloursKey) ?? "[]"), ...names])];
  localStorage.setItem(coloursKey, JSON.stringify(known));
  const goldenAngle = 137.508; // each hue falls in a gap between the earlier ones
  return (name) => {
    const place = known.indexOf(name);
    const swatch = h("i");
    swatch.style.background = palette[place] ?? `oklch(${place % 2 ? 0.5 : 0.8} 0.14 ${(place * goldenAngle) % 360})`;
    return swatch;
  };
}

/** A bar for each day, stacked by runtime. @param {Json} data @param {Measure} measure */
function chart(data, measure) {
  const { of, without, show } = measure;
  const days = /** @type {Json[]} */ (data.days);
  const names = /** @type {Json[]} */ (data.runtimes).map((u) => u.group);
  const swatch = swatches(names);
  const top = Math.max(...days.map((day) => /** @type {Json[]} */ (day.runtimes).reduce((sum, u) => sum + of(u), 0)));
  if (top === 0 && without(data.total) === data.total.attempts) return empty("No run in this period reported this number.");

  const bars = days.map((day) => {
    const runtimes = /** @type {Json[]} */ (day.runtimes);
    const stack = runtimes.filter(of).map((u) => {
      const part = swatch(u.group);
      part.style.height = `${(100 * of(u)) / top}%`;
      return part;
    });
    const label = `${day.day}: ${runtimes.map((u) => `${u.group} ${amount(u, measure)}`).join(", ") || "no runs"}`;
    return h("div", { role: "img", title: label, ariaLabel: label }, stack, runtimes.some(without) && h("i", { className: "unknown" }));
  });
  /** @param {string[]} labels */
  const spans = (labels) => labels.map((label) => h("span", {}, label));
  const dates = [days[0], days[days.length >> 1], days[days.length - 1]].map((day) => day.day.slice(5));
  const legend = names.map((name) => h("span", {}, swatch(name), name));
  const unknown = without(data.total) > 0 && h("span", {}, h("i", { className: "unknown" }), `unknown for ${plural(without(data.total), "attempt")}`);
  return h(
    "figure",
    { className: "chart" },
    h("div", { className: "scale" }, spans([show(top), show(top / 2), "0"])),
    h("div", { className: "bars" }, bars),
    h("div", { className: "dates" }, spans(dates)),
    h("figcaption", {}, legend, unknown),
  );
}

/** @param {Json} u @param {Measure} measure @returns {string} */
const amount = (u, { of, without, show }) => (without(u) === u.attempts ? "unknown" : partly(show(of(u)), without(u)));

/** @param {Json} data */
function totals({ runtimes, total }) {
  const rows = [...runtimes, { ...total, group: "Total" }].map((u) => [
    h("b", {}, shortened(u.group)),
    u.attempts === u.runs ? count(u.runs) : `${count(u.runs)} (${plural(u.attempts, "attempt")})`,
    partly(count(u.input_tokens), u.runs_without_tokens),
    partly(count(u.output_tokens), u.runs_without_tokens),
    partly(dollars(u.cost_usd), u.runs_without_cost),
  ]);
  return section("Totals", table(["Runtime", "Runs", "Tokens in", "Tokens out", "Cost"], rows));
}
