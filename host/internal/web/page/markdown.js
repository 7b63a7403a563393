import { post } from "./api.js";
import { fill, h } from "./ui.js";

/** The daemon renders no more than this many bytes, so a longer text is not sent. */
const longest = 128 << 10;

/** Shows the text at once, and as Markdown when the daemon has rendered it, with a button for the raw text. @param {string} text @returns {HTMLElement} */
export function markdown(text) {
  const raw = h("pre", { className: "bare" }, text);
  const element = h("div", { className: "rendered" }, raw);
  /** @param {{html: string}} reply */
  function offerBoth({ html }) {
    const rendered = h("div", { className: "markdown" });
    rendered.innerHTML = html;
    const toggle = h("button", { type: "button", className: "plain" }, "Show raw");
    raw.hidden = true;
    toggle.onclick = () => {
      rendered.hidden = raw.hidden;
      raw.hidden = !rendered.hidden;
      fill(toggle, raw.hidden ? "Show raw" : "Show formatted");
    };
    element.append(rendered, toggle);
  }
  if (text.length <= longest) post("/web/markdown", { text }).then(offerBoth, () => {}); // the raw text will do
  return element;
}
