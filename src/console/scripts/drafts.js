// What is typed into a change of curves is kept in the browser until it is sent or discarded, with the version that it
// started from. The server puts it on top of whatever has changed since.

import { all, on, one } from "./dom.js";
import { fieldsOf, rowsOf, setValues, valuesOf } from "./grid.js";

/** @typedef {{ grids: string[][][], fields: (string | boolean)[] }} Typed */
/** @typedef {{ basedOn: number, was: Typed, typed: Typed }} Draft */

const notice = one("[data-draft]");
const form = notice?.closest("form");
const key = `xpledger ${one("[data-owner]")?.dataset.owner} ${notice?.dataset.draft}`;
/** What the page showed when the typing began. @type {Typed} */
let was;
/** The browser would not keep it. */
let isAtRisk = false;

/** @returns {HTMLInputElement[]} */
function otherFields() {
  return all(":is([name], [data-repeats]):not([type=file])", form);
}

/** @returns {Typed} */
function typedNow() {
  const fields = otherFields().map((field) => (field.type === "checkbox" ? field.checked : field.value));
  return { grids: all("[data-sheet]", form).map(valuesOf), fields };
}

/**
 * @param {unknown} first
 * @param {unknown} second
 */
function isSame(first, second) {
  return JSON.stringify(first) === JSON.stringify(second);
}

function keep() {
  const typed = typedNow();
  const basedOn = JSON.parse(form.dataset.body).based_on;
  all("[data-sheet]", form).forEach((grid, table) => {
    rowsOf(grid).forEach((row, index) => {
      fieldsOf(row).forEach((field, column) => field.classList.toggle("edited", field.value !== (was.grids[table][index]?.[column] ?? "")));
    });
  });
  try {
    if (isSame(typed, was)) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify({ basedOn, was, typed }));
    isAtRisk = false;
  } catch {
    isAtRisk = true;
  }
}

/** @param {Draft} draft */
function restore(draft) {
  const body = JSON.parse(form.dataset.body);
  const since = draft.basedOn < body.based_on ? " What others have changed since is not shown here, and is kept when you save." : "";
  one("p", notice).textContent = `These are your unsaved changes to version ${draft.basedOn}.${since}`;
  notice.hidden = false;
  form.dataset.body = JSON.stringify({ ...body, based_on: draft.basedOn });
  was = draft.was;
  otherFields().forEach((field, index) => Object.assign(field, { [field.type === "checkbox" ? "checked" : "value"]: draft.typed.fields[index] }));
  all("[data-sheet]", form).forEach((grid, table) => setValues(grid, draft.typed.grids[table]));
}

/** @param {HTMLFormElement} sent */
export function forgetDraft(sent) {
  if (sent !== form) return;
  if (!isAtRisk) localStorage.removeItem(key);
  isAtRisk = false;
}

/** @returns {Draft | null} */
function kept() {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

if (form) {
  was = typedNow();
  on("input", "form:has([data-draft])", keep);
  on("click", "[data-discard]", () => {
    forgetDraft(form);
    location.reload();
  });
  addEventListener("beforeunload", (event) => isAtRisk && event.preventDefault());
  const draft = kept();
  if (draft) restore(draft);
}
