// Starting a run, and going to its session.

import { post } from "./api.js";
import { forget, remember } from "./storage.js";

/** Where the warnings of a start are kept, since not every one goes into the record. @param {string} id @returns {string} */
export const startWarningsKey = (id) => `warnings ${id}`;

/** @param {string} path @param {object} body @param {string} [draftKey] the draft that has now been used */
export async function launch(path, body, draftKey) {
  const started = await post(path, body);
  if (draftKey) forget(draftKey);
  if (started.warnings.length > 0) remember(startWarningsKey(started.apc_session), started.warnings);
  location.hash = `/sessions/${started.apc_session}`;
}
