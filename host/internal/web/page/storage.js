// What a tab remembers across views and reloads.

/** @param {string} key @returns {any} */
export const recall = (key) => JSON.parse(sessionStorage.getItem(key) ?? "null");

/** @param {string} key */
export const forget = (key) => sessionStorage.removeItem(key);

/** Tells whether there was room for it. @param {string} key @param {unknown} value @returns {boolean} */
export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
