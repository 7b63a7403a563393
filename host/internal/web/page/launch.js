// Starting a run, and going to its session.

import { post } from "./api.js";
import { forget, recall, remember } from "./storage.js";

/** Where the warnings of a start are kept, since not every one goes into the record. @param {string} id @returns {string} */
export const startWarningsKey = (id) => `warnings ${id}`;

/** @param {object} body @returns {Promise<string>} */
async function digestOf(body) {
  const bytes = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(body)));
  return new Uint8Array(bytes).join();
}

/**
 * A request keeps its UUID until it is answered, also through a reload, so that sending it again starts nothing twice.
 * @param {string} path
 * @param {object} body
 * @param {string} [draftKey] the draft that has now been used
 */
export async function launch(path, body, draftKey) {
  const unansweredKey = `unanswered ${path} ${await digestOf(body)}`;
  const uuid = recall(unansweredKey) ?? crypto.randomUUID();
  remember(unansweredKey, uuid);
  const started = await post(path, { ...body, uuid });
  forget(unansweredKey);
  if (draftKey) forget(draftKey);
  if (started.warnings.length > 0) remember(startWarningsKey(started.apc_session), started.warnings);
  location.hash = `/sessions/${started.apc_session}`;
}
