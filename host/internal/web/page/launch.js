// Starting a run, and going to its session.

import { post } from "./api.js";
import { forget, recall, remember } from "./storage.js";

/** Where the warnings of a start are kept, since not every one goes into the record. @param {string} id @returns {string} */
const startWarningsKey = (id) => `start warnings ${id}`;

/**
 * The warnings of a start hold until the run has ended and then goes on again.
 * @param {string} id the attempt that was started
 * @param {string} current the attempt that the run is at
 * @param {boolean} going
 * @returns {string[]}
 */
export function startWarningsOf(id, current, going) {
  const kept = recall(startWarningsKey(id));
  if (!kept || (kept.endedWith ?? current) !== current) return [];
  if (!going) remember(startWarningsKey(id), { ...kept, endedWith: current });
  return kept.texts;
}

/** @param {object} body @returns {Promise<string>} */
async function digestOf(body) {
  const bytes = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(body)));
  return new Uint8Array(bytes).join();
}

/**
 * A request keeps its UUID until it is answered, also through a reload, so that sending it again starts nothing twice.
 * @param {string} path
 * @param {object} body
 * @param {{draftKey?: string, subject?: string}} [options] draftKey is the draft that has now been used.
 *   subject tells that two requests are the same, where the path names an attempt and so changes as the run goes on.
 */
export async function launch(path, body, { draftKey, subject = path } = {}) {
  const unansweredKey = `unanswered ${subject} ${await digestOf(body)}`;
  const uuid = recall(unansweredKey) ?? crypto.randomUUID();
  remember(unansweredKey, uuid);
  const started = await post(path, { ...body, uuid });
  forget(unansweredKey);
  if (draftKey) forget(draftKey);
  if (started.warnings.length > 0) remember(startWarningsKey(started.apc_session), { texts: started.warnings });
  location.hash = `/sessions/${started.apc_session}`;
}
