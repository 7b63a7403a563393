// Numbers and times, as text.

/** @typedef {import("./api.js").Json} Json */

/** @param {number | null} n @returns {string} */
export const count = (n) => (n === null ? "unknown" : n.toLocaleString("en"));

/** @param {number} n @param {string} noun @param {string} [nouns] @returns {string} */
export const plural = (n, noun, nouns = `${noun}s`) => `${count(n)} ${n === 1 ? noun : nouns}`;

/** @param {number | null} usd @returns {string} */
export const dollars = (usd) => (usd === null ? "unknown" : `$${usd.toFixed(usd < 1 ? 4 : 2)}`);

/** A sum, with how many runs it leaves out. @param {string} sum @param {number} without @returns {string} */
export const partly = (sum, without) => (without && sum !== "unknown" ? `${sum} + ${count(without)} unknown` : sum);

/** @param {string} time @returns {string} */
export const when = (time) =>
  new Date(time).toLocaleString([], { year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** @param {Json} session @returns {string} */
export function took({ started, completed, status }) {
  if (!completed && status !== "running") return "";
  const seconds = Math.max(0, Math.round(((completed ? Date.parse(completed) : Date.now()) - Date.parse(started)) / 1000));
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

/** @param {string} text @param {number} limit @returns {string} */
export const clip = (text, limit) => (text.length > limit ? `${text.slice(0, limit)}…` : text);
