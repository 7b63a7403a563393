// Projects and plain repositories, as the choices of one select.

/** @typedef {import("./api.js").Json} Json */

/** @param {Json[]} repositories @returns {[string, string][]} */
export const repositoryOptions = (repositories) => repositories.map((r) => [r.id, r.name]);

/** A plain repository has the routes of project 0. @param {string} choice @returns {{project: string, repository: string}} */
export const placeOf = (choice) => (choice.startsWith("repo-") ? { project: "0", repository: choice } : { project: choice, repository: "" });

/** A query, without the keys that have no value. @param {Record<string, string | boolean | undefined>} values @returns {string} */
export function queryOf(values) {
  const query = new URLSearchParams(Object.entries(values).flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
  return query.size ? `?${query}` : "";
}
