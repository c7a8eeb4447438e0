// Finding and making elements. HTML from the server is escaped there. Anything else is only ever set as text.

/** @typedef {HTMLInputElement | HTMLTextAreaElement} Field */

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {T | null}
 */
export function one(selector, within = document) {
  return within.querySelector(selector);
}

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {T[]}
 */
export function all(selector, within = document) {
  return [.../** @type {NodeListOf<T>} */ (within.querySelectorAll(selector))];
}

/**
 * Listens for events in the elements that match, which may be added later.
 * @template {keyof DocumentEventMap} K
 * @param {K} type
 * @param {string} selector
 * @param {(element: any, event: DocumentEventMap[K]) => unknown} listener
 */
export function on(type, selector, listener) {
  document.addEventListener(type, (event) => {
    const found = event.target instanceof Element && event.target.closest(selector);
    if (found) listener(found, event);
  });
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} message */
export function failure(message) {
  const again = element("button", "", "Try again");
  again.dataset.again = "";
  const notice = element("div", "notice bad", element("p", "", message), again);
  notice.role = "alert";
  return notice;
}

/**
 * For a narrow window, where the header of a wide table is hidden.
 * @param {ParentNode} within
 */
export function labelCells(within) {
  for (const table of all("table:has(thead th:nth-child(4)):not(.grid, details table)", within)) {
    const headers = all("thead th", table);
    for (const row of all("tbody tr", table)) {
      all(":scope > *", row).forEach((cell, index) => (cell.dataset.label = headers[index].textContent));
    }
  }
}

/**
 * The apostrophe stops a spreadsheet from taking text for a formula, and the server takes it off again.
 * @param {string} text
 */
export function guarded(text) {
  return /^'*\s*[=+@-]/.test(text) ? `'${text}` : text;
}

/** @param {string[][]} rows */
export function csvOf(rows) {
  return rows.map((row) => row.map((text) => `"${text.replaceAll('"', '""')}"`).join(",")).join("\n");
}

/**
 * @param {Blob} blob
 * @param {string} download The file's name.
 */
export function save(blob, download) {
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download }).click();
}

/**
 * @param {string[][]} rows
 * @param {string} name
 */
export function saveSheet(rows, name) {
  // Without the byte order mark, Excel would not read it as UTF-8.
  save(new Blob(["\ufeff", csvOf(rows)], { type: "text/csv" }), name);
}
