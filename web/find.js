/**
 * Returns the first element that matches `selector`. The element must exist.
 * @param {string} selector
 * @param {ParentNode} parent
 */
export function findElement(selector, parent = document) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}
