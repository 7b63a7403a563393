// Calls to the daemon. docs/openapi.yaml describes what comes back.

/** @typedef {Record<string, any>} Json */

const keyName = "apx-key";

/** The daemon is away, or is stopping. */
export class Outage extends Error {}

/**
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} options
 * @returns {Promise<Response>}
 */
async function send(path, { body, signal }) {
  const headers = { "X-Apx-Key": localStorage.getItem(keyName) ?? "" };
  const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`/api${path}`, { ...request, headers, signal }).catch((error) => {
    if (signal?.aborted) throw error;
  });
  if (!response || response.status === 503) {
    throw new Outage("The daemon does not answer. Start it with `apx daemon start`.");
  }
  if (response.status === 401) {
    throw new Error("This browser is not signed in. Run `apx web` in a terminal, and use its link.");
  }
  if (response.ok) return response;
  const refusal = await response.json();
  throw new Error(refusal.error, { cause: refusal });
}

/** @param {string} path @param {AbortSignal} [signal] @returns {Promise<any>} */
export const get = async (path, signal) => (await send(path, { signal })).json();

/** @param {string} path @param {object} body @returns {Promise<any>} */
export const post = async (path, body) => (await send(path, { body })).json();

/**
 * Yields each object of a stream of JSON lines or of server-sent events.
 * @param {string} path
 * @param {{body?: object, signal: AbortSignal}} options
 * @returns {AsyncGenerator<Json>}
 */
export async function* stream(path, options) {
  const { body } = await send(path, options);
  const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  const read = () =>
    reader.read().catch((error) => {
      throw options.signal.aborted ? error : new Error("The connection to the daemon broke. `apx daemon status` tells whether it is running.");
    });
  for (let piece = await read(); !piece.done; piece = await read()) {
    const lines = piece.value.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop() ?? "";
    for (const line of lines.map((text) => text.replace(/^data: /, ""))) {
      if (line.startsWith("{")) yield JSON.parse(line);
    }
  }
}

/** @param {string} code @returns {Promise<void>} */
export async function signIn(code) {
  localStorage.setItem(keyName, (await post("/web/sign-in", { code })).key);
}

/** The runtimes that can start a run in a project. @param {string | number} project @param {AbortSignal} signal @returns {Promise<string[]>} */
export async function installedRuntimes(project, signal) {
  const probes = /** @type {Json[]} */ (await get(`/env/detect?project=${project}`, signal));
  return probes.filter((p) => p.category === "runtime" && p.installed).map((p) => p.id);
}

/** @param {string} name @returns {string} */
export const sessionPath = (name) => `/runtime-sessions/${encodeURIComponent(name)}`;
