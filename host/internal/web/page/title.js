// The tab's title. It names the view, after what that or the chat waits for, so that a tab out of sight tells of it.

/** What each run of the chat that does no work is waiting for. @type {Map<HTMLElement, string>} */
const waits = new Map();

export function retitle() {
  const all = [...waits.values()];
  const isAsked = document.querySelector("main .asking") || all.includes("answer");
  const wait = isAsked ? "waiting for answer" : (document.querySelector("main h1 .waiting")?.textContent ?? (all[0] && `waiting for ${all[0]}`));
  const name = document.querySelector("main h1")?.firstChild?.textContent;
  const title = `${wait ? `(${wait}) ` : ""}${name ? `${name} · ` : ""}apx`;
  if (document.title !== title) document.title = title;
}

/** @param {HTMLElement} call one of the chat's @param {string} wait what its run waits for, or empty */
export function noteWait(call, wait) {
  if (wait) waits.set(call, wait);
  else waits.delete(call);
  retitle();
}
