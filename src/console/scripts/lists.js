// Downloading a list, by reading its pages one after another.

import { showFailure } from "./dialog.js";
import { all, guarded, on, one, saveSheet } from "./dom.js";
import { Problem, messageOf, request } from "./requests.js";

const MOST_PAGES = 400;

/** @param {string} address */
async function fetched(address) {
  const reply = await request(address);
  if (!reply.ok) throw new Problem("One of its pages could not be read.");
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/**
 * A list is in its page, or in a part of it.
 * @param {string} address
 * @param {string} name
 */
async function listAt(address, name) {
  const page = await fetched(address);
  const selector = `[data-list="${name}"]`;
  return one(selector, page) ?? one(selector, await fetched(one("[data-load]", page).dataset.load));
}

/** @param {HTMLElement} cell */
function textOf(cell) {
  all("form, details, footer", cell).forEach((control) => control.remove());
  all("p, div", cell).forEach((block) => block.before(" "));
  const text = cell.textContent.trim().replace(/\s+/g, " ");
  if (cell.matches(".n") && /^[+-]?[\d,]+$/.test(text)) return text.replace(/[+,]/g, "");
  return one(":scope > time:only-child", cell)?.getAttribute("datetime") ?? guarded(text);
}

/** @param {HTMLButtonElement} button */
async function download(button) {
  const name = /** @type {HTMLElement} */ (button.closest("[data-list]")).dataset.list;
  /** @type {string[][]} */
  const rows = [];
  button.disabled = true;
  try {
    let address = button.dataset.downloadList;
    for (let page = 1; address; page += 1) {
      if (page > MOST_PAGES) throw new Problem(`It has more than ${MOST_PAGES} pages. Narrow it with the search or the filter.`);
      button.textContent = `Reading page ${page}…`;
      const list = await listAt(address, name);
      rows.push(...all(rows.length ? "tbody tr" : "tr", list).map((row) => all(":scope > *", row).map(textOf)));
      address = one("[rel=next]", list)?.getAttribute("href");
    }
    saveSheet(rows, `${name}.csv`);
  } catch (error) {
    showFailure("Download", `Nothing was saved. ${messageOf(error, "The server did not answer.")}`, () => location.reload());
  }
  button.textContent = "Download";
  button.disabled = false;
}

on("click", "[data-download-list]", download);
