// The run options of docs/options.md, for a new run and for a follow-up.

import { field, select } from "./forms.js";
import { empty, h } from "./ui.js";

/** @typedef {import("./forms.js").Values} Values */
/** @typedef {"text" | "count" | "number" | "lines" | "json" | "switch"} Kind */

/** In a follow-up an empty field keeps the session's value, so clearing one takes this. */
const clearing = "-";

/** @type {{name: string, label: string, kind: Kind, hint?: string}[]} */
const options = [
  { name: "name", label: "Name", kind: "text" },
  { name: "model", label: "Model", kind: "text" },
  { name: "max_turns", label: "Most turns", kind: "count" },
  { name: "max_cost", label: "Most cost, in dollars", kind: "number" },
  { name: "ask", label: "Ask me before a denial", kind: "switch" },
  { name: "raw_prompt", label: "Expand /commands, @files", kind: "switch" },
  { name: "allow", label: "Allowed commands", kind: "lines", hint: "go test *" },
  { name: "labels", label: "Labels", kind: "lines", hint: "KEY=VALUE" },
  { name: "attach", label: "Attachments", kind: "lines", hint: "A path in the project" },
  { name: "schema", label: "Schema of the answer", kind: "json", hint: "JSON, or a path" },
  { name: "mcp", label: "MCP servers", kind: "json", hint: "JSON, or a path" },
];

/** @param {Values} draft @param {boolean} isFollowUp @returns {HTMLElement} */
export function optionFields(draft, isFollowUp) {
  const fields = options.map(({ name, label, kind, hint = "" }) => {
    if (kind === "switch") return field(label, select(name, [["", isFollowUp ? "As before" : "Default"], "yes", "no"], draft[name]));
    if (kind === "count") return field(label, h("input", { name, inputMode: "numeric" }));
    if (kind === "number") return field(label, h("input", { name, inputMode: "decimal" }));
    return field(label, kind === "text" ? h("input", { name }) : h("textarea", { name, rows: 2, placeholder: hint }));
  });
  const keeping = ` An empty field keeps what the session has, and \`${clearing}\` clears it; \`KEY=\` takes off a label.`;
  const help = empty(`A list has one entry a line.${isFollowUp ? keeping : ""}`);
  return h("details", {}, h("summary", {}, "Options"), h("div", { className: "filters" }, fields), help);
}

/** Returns the keys of a request for the fields that are filled in. @param {Values} values @returns {import("./api.js").Json} */
export function chosenOptions(values) {
  const filled = options.filter(({ name }) => values[name].trim());
  return Object.fromEntries(filled.map(({ name, label, kind }) => [name, parse(values[name].trim(), kind, label)]));
}

/** @param {string} typed @param {Kind} kind @param {string} label @returns {unknown} */
function parse(typed, kind, label) {
  const text = typed === clearing ? "" : typed;
  if (kind === "switch") return text === "yes";
  if (kind === "lines") return text.split("\n").flatMap((line) => line.trim() || []);
  if (kind === "text" || kind === "json") return text;
  // JSON would turn NaN into null, which is no limit at all.
  if (!Number.isFinite(Number(text))) throw new Error(`${label} must be a number.`);
  if (kind === "count" && !Number.isSafeInteger(Number(text))) throw new Error(`${label} must be a whole number.`);
  return Number(text);
}
