// Keeping a click from a button that has only just come under the pointer.

/** For so many milliseconds buttons must have stood still in the window before they take a click. */
const settling = 800;

/**
 * Anything on the page can move a button, and no event tells of that, so what this returns is to be called before each frame.
 * @param {HTMLElement} element has the class unsettled for as long as its buttons take no click
 * @param {HTMLElement} buttons
 * @returns {(now: number, subject?: string) => void} subject is what the buttons act on, and a new one counts as a move
 */
export function settler(element, buttons) {
  let place = "";
  let since = 0;
  element.classList.add("unsettled");
  return (now, subject = "") => {
    const { x, y } = buttons.getBoundingClientRect();
    const current = `${x} ${y} ${subject}`;
    if (place !== current) [place, since] = [current, now];
    element.classList.toggle("unsettled", now - since < settling);
  };
}
