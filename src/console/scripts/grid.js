// Tables that are edited as sheets.

import { all, csvOf, guarded, on, one, saveSheet } from "./dom.js";
import { post } from "./requests.js";

/** @typedef {import("./dom.js").Field} Field */

const REDRAW_AFTER_MS = 200;

/** @param {Element} grid */
export function rowsOf(grid) {
  return all("tbody tr", grid);
}

/**
 * @param {Element} row
 * @returns {Field[]}
 */
export function fieldsOf(row) {
  return all("input, textarea", row);
}

/** @param {Element} grid */
export function valuesOf(grid) {
  return rowsOf(grid).map((row) => fieldsOf(row).map((field) => field.value));
}

/** @param {Element} grid */
export function hasLevels(grid) {
  return one("[data-level]", grid) !== null;
}

/**
 * @param {Element} grid
 * @returns {HTMLInputElement}
 */
export function repeatBox(grid) {
  return one("[data-repeats]", grid.closest("form"));
}

/**
 * Replaces every row, and tells the page as typing would.
 * @param {HTMLElement} grid
 * @param {string[][]} values
 */
export function setValues(grid, values) {
  const [model] = rowsOf(grid);
  const rows = (values.length ? values : [[]]).map((texts) => {
    const row = /** @type {HTMLElement} */ (model.cloneNode(true));
    fieldsOf(row).forEach((field, index) => (field.value = texts[index] ?? ""));
    row.hidden = false;
    return row;
  });
  one("tbody", grid).replaceChildren(...rows);
  grid.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * The header, and then the rows that hold anything.
 * @param {HTMLElement} grid
 */
function sheetOf(grid) {
  const columns = grid.dataset.columns.split(",");
  let rows = [columns, ...valuesOf(grid).filter((row) => hasLevels(grid) || row.some((text) => text.trim()))];
  if (hasLevels(grid)) {
    const repeating = repeatBox(grid).checked ? rows.length - 2 : 0;
    rows = rows.map(([step, reward], level) => (level ? [`${level}`, step, guarded(reward), level === repeating ? "yes" : ""] : ["level", step, reward, "repeat"]));
  } else {
    rows = rows.map((row) => row.map(guarded));
  }
  const { curve } = grid.dataset;
  // A spreadsheet would make a number or a formula of any other name.
  const name = /^\p{L}[\p{L}\d_.-]*$/u.test(curve) ? curve : `="${curve?.replaceAll('"', '""')}"`;
  return curve ? rows.map((row, index) => [index ? name : "curve", ...row]) : rows;
}

/**
 * As a route takes it. A table with no rows is an empty text.
 * @param {HTMLElement} grid
 */
export function textOf(grid) {
  const rows = sheetOf(grid);
  return rows.length > 1 ? csvOf(rows) : "";
}

/** @param {Element} grid */
function addRow(grid) {
  const row = /** @type {HTMLElement} */ (rowsOf(grid).at(-1).cloneNode(true));
  fieldsOf(row).forEach((field) => (field.value = ""));
  row.hidden = false;
  one("tbody", grid).append(row);
  return row;
}

/**
 * The last level has no step, and every other has one.
 * @param {Element} grid
 */
function renumber(grid) {
  if (fieldsOf(rowsOf(grid).at(-1))[0].value) addRow(grid);
  let total = 0;
  rowsOf(grid).forEach((row, index, rows) => {
    const [step] = fieldsOf(row);
    one("[data-level]", row).textContent = `${index + 1}`;
    one("[data-total]", row).textContent = Number.isInteger(total) ? total.toLocaleString("en") : "";
    step.required = index < rows.length - 1;
    total += Number(step.value);
  });
}

/**
 * Has the server read a curve from a sheet.
 * @param {HTMLElement} grid
 * @param {string} text
 */
export function readCurve(grid, text) {
  return post("/v1/curve-sheets", { name: grid.dataset.curve, sheet: { text } });
}

let redrawTimer = 0;

/**
 * Charts that do not fit the cells, because one is bad or the server is away, are dimmed.
 * @param {HTMLElement} grid
 */
function redraw(grid) {
  const shape = one("[data-shape]");
  clearTimeout(redrawTimer);
  const timer = setTimeout(async () => {
    const outcome = await readCurve(grid, textOf(grid)).catch(/** @returns {null} */ () => null);
    if (timer !== redrawTimer) return;
    shape.classList.toggle("stale", outcome?.status !== 200);
    if (outcome?.status === 200) shape.innerHTML = outcome.html;
  }, REDRAW_AFTER_MS);
  redrawTimer = timer;
}

/**
 * @param {Element} control
 * @returns {HTMLElement}
 */
export function gridBeside(control) {
  return one("[data-sheet]", control.closest(".card"));
}

on("input", "[data-sheet], [data-repeats]", (changed) => {
  const grid = gridBeside(changed);
  if (!hasLevels(grid)) return;
  renumber(grid);
  redraw(grid);
});

on("input", "[data-find-rows]", (search) => {
  const wanted = search.value.trim().toLowerCase();
  for (const row of rowsOf(gridBeside(search))) row.hidden = !fieldsOf(row).some((field) => field.value.toLowerCase().includes(wanted));
});

on("keydown", "[data-sheet] :is(input, textarea)", (field, event) => {
  const rows = new Map([["ArrowUp", -1], ["ArrowDown", 1], ["Enter", 1]]).get(event.key);
  if (!rows || field.list || field.value.includes("\n") || event.shiftKey) return;
  event.preventDefault();
  const row = field.closest("tr");
  const next = rows > 0 ? row.nextElementSibling : row.previousElementSibling;
  if (next) fieldsOf(next)[fieldsOf(row).indexOf(field)].select();
});

on("click", "[data-add-row]", (button) => {
  const grid = gridBeside(button);
  // Typing a step into the last level adds the next.
  fieldsOf(hasLevels(grid) ? rowsOf(grid).at(-1) : addRow(grid))[0].focus();
});

on("click", "[data-remove-row]", (button) => {
  const grid = gridBeside(button);
  const values = valuesOf(grid).slice(0, -1);
  if (values.length) setValues(grid, values.with(-1, ["", values.at(-1)[1]]));
});

on("click", "[data-download]", (button) => {
  const origin = `${button.dataset.deployment} version ${JSON.parse(button.form.dataset.body).based_on}`;
  saveSheet(sheetOf(gridBeside(button)).map((row, index) => [...row, index ? origin : "downloaded_from"]), button.dataset.download);
});
