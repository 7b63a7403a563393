// Shows the view that the address names.

import { get, signIn } from "./api.js";
import { batches } from "./batches.js";
import { chat } from "./chat.js";
import { newRun } from "./new.js";
import { pools } from "./pools.js";
import { batch } from "./review.js";
import { runtimes } from "./runtimes.js";
import { session } from "./session.js";
import { sessions } from "./sessions.js";
import { retitle } from "./title.js";
import { empty, fill, problem } from "./ui.js";
import { usage } from "./usage.js";

/** @typedef {Record<string, (visit: import("./ui.js").Visit) => Promise<import("./ui.js").Child[]>>} Views */

/** @type {Views} */
const views = { sessions, new: newRun, chat, batches, pools, runtimes, usage };
/** The views of one thing, whose name is in the address. @type {Views} */
const namedViews = { sessions: session, batches: batch };
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let leaving = new AbortController();

/** How far down each entry of the history was left. The browser would restore that before the view has loaded. @type {Map<string, number>} */
const scrolled = new Map();
let shownEntry = "";
history.scrollRestoration = "manual";

/** Names the present entry of the history. @returns {string} */
function currentEntry() {
  if (!history.state) history.replaceState(crypto.randomUUID(), "");
  return history.state;
}

/** @param {string} place @param {string} name */
function viewOf(place, name) {
  if (name && Object.hasOwn(namedViews, place)) return namedViews[place];
  return Object.hasOwn(views, place) ? views[place] : sessions;
}

async function show() {
  scrolled.set(shownEntry, scrollY);
  shownEntry = "";
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const address = new URL(location.hash.slice(1) || "/sessions", location.origin);
  const [, place, name = ""] = address.pathname.split("/");
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${place}` ? "page" : null;
  }
  fill(main, empty("Loading…"));
  try {
    if (place === "sign-in") {
      history.replaceState(null, "", "#/sessions");
      await signIn(name).catch((error) => get("/runtimes").catch(() => Promise.reject(error))); // an earlier sign-in will do
      return show();
    }
    const view = viewOf(place, name);
    const content = await view({ signal, query: address.searchParams, name: decodeURIComponent(name) });
    if (signal.aborted) return;
    fill(main, content);
    shownEntry = currentEntry();
    scrollTo(0, scrolled.get(shownEntry) ?? 0);
    /** @type {HTMLElement} */ (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted) fill(main, problem(error));
  }
}

new MutationObserver(retitle).observe(main, { childList: true, subtree: true });
addEventListener("hashchange", show);
document.querySelector("nav")?.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) show();
});
show();
