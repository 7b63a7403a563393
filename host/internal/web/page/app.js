// Shows the view that the address names.

import { get, signIn } from "./api.js";
import { chat } from "./chat.js";
import { newRun } from "./new.js";
import { runtimes } from "./runtimes.js";
import { session } from "./session.js";
import { sessions } from "./sessions.js";
import { empty, fill, problem } from "./ui.js";
import { usage } from "./usage.js";

/** @type {Record<string, (visit: import("./ui.js").Visit) => Promise<import("./ui.js").Child[]>>} */
const views = { sessions, new: newRun, chat, runtimes, usage };
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let leaving = new AbortController();

async function show() {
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
    const view = place === "sessions" && name ? session : Object.hasOwn(views, place) ? views[place] : sessions;
    const content = await view({ signal, query: address.searchParams, name: decodeURIComponent(name) });
    if (signal.aborted) return;
    fill(main, content);
    document.title = `${main.querySelector("h1")?.firstChild?.textContent} · apx`;
    /** @type {HTMLElement} */ (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted) fill(main, problem(error));
  }
}

addEventListener("hashchange", show);
document.querySelector("nav")?.addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) show();
});
show();
