// Parts that are fetched after the page, some of them again and again.

import { all, element, failure, labelCells, on, one } from "./dom.js";
import { messageOf, request } from "./requests.js";

/** How late a refresh may be before what is shown counts as stale. */
const LEEWAY_MS = 15_000;
/** @type {WeakMap<HTMLElement, number>} */
const staleTimers = new WeakMap();

/** @param {HTMLElement} part */
async function load(part) {
  try {
    const reply = await request(part.dataset.load);
    if (reply.status === 401) return location.reload();
    if (!reply.headers.get("content-type")?.startsWith("text/html")) throw new Error("not a part");
    const html = await reply.text();
    const opened = all("details", part).map((details) => details.hasAttribute("open"));
    part.innerHTML = html;
    all("details", part).forEach((details, index) => details.toggleAttribute("open", opened[index] ?? false));
    labelCells(part);
  } catch (error) {
    part.replaceChildren(failure(messageOf(error, "The server did not answer, so this cannot be shown.")));
  }
  part.classList.remove("stale");
  clearTimeout(staleTimers.get(part));
  if (part.dataset.every) staleTimers.set(part, setTimeout(goStale, Number(part.dataset.every) * 1000 + LEEWAY_MS, part, new Date()));
}

/**
 * @param {HTMLElement} part
 * @param {Date} checkedAt
 */
function goStale(part, checkedAt) {
  const time = checkedAt.toISOString().slice(11, 19);
  part.classList.add("stale");
  one(".verdict h2", part)?.replaceChildren("Not known");
  one(".verdict.good h2 + p", part)?.remove();
  part.prepend(element("div", "notice warn", `This has not been refreshed since ${time} UTC, so it may no longer be true.`));
}

/** @param {HTMLElement} part */
async function keepFresh(part) {
  // What somebody has moved to by keyboard is not taken from under them.
  if (!document.hidden && !one(":focus-visible", part)) await load(part);
  setTimeout(keepFresh, Number(part.dataset.every) * 1000, part);
}

for (const part of all("[data-load]")) {
  load(part).then(() => part.dataset.every && setTimeout(keepFresh, Number(part.dataset.every) * 1000, part));
}

on("click", "main [data-again]", (button) => (button.closest("[data-load]") ? load(button.closest("[data-load]")) : location.reload()));
