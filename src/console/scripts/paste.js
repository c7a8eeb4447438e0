// Pasting into a table. A whole curve is read by the server, as a sheet is. Anything else fills cells.

import { csvOf, on, one } from "./dom.js";
import { fieldsOf, hasLevels, readCurve, repeatBox, rowsOf, setValues, valuesOf } from "./grid.js";
import { Problem, messageOf, sentence } from "./requests.js";

/**
 * A spreadsheet copies cells with tabs between them, and quotes a cell of several lines.
 * @param {string} text
 */
function cellsOf(text) {
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, plain, end] of text.replace(/\s*\n$/, "").matchAll(/(?:"((?:[^"]|"")*)"|([^\t\r\n]*))(\t|\r?\n|$)/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (!end) break;
    if (end !== "\t") rows.push([]);
  }
  return rows;
}

/**
 * @param {HTMLElement} grid
 * @param {string[][]} cells
 * @param {number} top
 * @param {number} left
 */
function fill(grid, cells, top, left) {
  const values = valuesOf(grid);
  const room = values[0].length - left;
  if (cells.some((texts) => texts.length > room)) throw new Problem("That has more columns than fit here. Copy its header too, or fewer columns.");
  cells.forEach((texts, index) => (values[top + index] ??= values[0].map(() => "")).splice(left, texts.length, ...texts));
  return values;
}

/**
 * @param {HTMLElement} grid
 * @param {string} sheet With its header.
 * @param {boolean} hasRewards
 */
async function replaceCurve(grid, sheet, hasRewards) {
  const { status, body } = await readCurve(grid, sheet);
  if (status !== 200) throw new Problem(sentence(body.error.message));
  const before = valuesOf(grid);
  const top = { xp_to_next: "", reward: body.repeats ? "" : body.top_reward };
  if (/^(.*[\t,;])?"?repeats?\b/im.test(sheet)) repeatBox(grid).checked = body.repeats;
  setValues(grid, [...body.levels, top].map((level, index) => [`${level.xp_to_next}`, hasRewards ? level.reward : (before[index]?.[1] ?? "")]));
  return `The paste is now the whole curve, which ends at level ${body.levels.length + 1}. It ended at level ${before.length}.`;
}

/**
 * @param {HTMLElement} grid
 * @param {string} text
 * @param {number} top
 * @param {number} left
 * @returns {Promise<string>} What came of it, if that is not plain to see.
 */
async function pasteLevels(grid, text, top, left) {
  const cells = cellsOf(text);
  const header = /^(.*[\t,;])?"?\s*level\s*"?[\t,;].*$|^.*[\t,;]"?\s*level\s*"?\r?$/im.exec(text);
  if (header) return replaceCurve(grid, text, /reward/i.test(header[0]));

  const firstLevel = Number(cells[0][0]);
  const startsWithLevels = cells.length > 1 && /^\d[\d.,\s]*$/.test(cells[0][1] ?? "") && cells.every(([level], index) => Number(level) === firstLevel + index);
  if (startsWithLevels && firstLevel === 1) {
    const amount = Number(cells[0][1]) === 0 ? "total_xp" : "xp_to_next";
    return replaceCurve(grid, `${["level", amount, "reward"].slice(0, cells[0].length).join("\t")}\n${text}`, cells[0].length > 2);
  }
  if (startsWithLevels) {
    if (!(firstLevel > 1 && firstLevel <= rowsOf(grid).length)) throw new Problem(`That starts at level ${cells[0][0]}, which the curve does not have.`);
    setValues(grid, fill(grid, cells.map((texts) => texts.slice(1)), firstLevel - 1, 0));
    return `The first column was read as levels, from level ${firstLevel}.`;
  }
  if (top === 0 && left === 0 && cells.length > 1) {
    const columns = ["level", "xp_to_next", "reward"].slice(0, 1 + Math.max(...cells.map((texts) => texts.length)));
    const numbered = fill(grid, cells, 0, 0).slice(0, cells.length).map((texts, index) => [`${index + 1}`, ...texts].slice(0, columns.length));
    return replaceCurve(grid, csvOf([columns, ...numbered]), columns.length > 2);
  }
  setValues(grid, fill(grid, cells, top, left));
  return "";
}

/**
 * With a header, the paste replaces the table, and its columns may come in any order.
 * @param {HTMLElement} grid
 * @param {string} text
 * @param {number} top
 * @param {number} left
 */
function pasteRules(grid, text, top, left) {
  const cells = cellsOf(text);
  const names = cells.map((texts) => texts.map((name) => name.trim().toLowerCase().replace(/[ _](id|name)$/, "")));
  const header = names.findIndex((row) => row.includes("mini"));
  if (header < 0) return setValues(grid, fill(grid, cells, top, left));
  const places = grid.dataset.columns.split(",").map((column) => names[header].indexOf(column));
  const curve = grid.dataset.curve ? names[header].indexOf("curve") : -1;
  const belongs = (/** @type {string[]} */ texts) => curve < 0 || texts[curve]?.toLowerCase() === grid.dataset.curve.toLowerCase();
  setValues(grid, cells.slice(header + 1).filter(belongs).map((texts) => places.map((place) => texts[place] ?? "")));
}

on("paste", "[data-sheet] :is(input, textarea):read-write", async (field, event) => {
  const text = event.clipboardData.getData("text");
  if (!/[\t\n]/.test(text)) return;
  event.preventDefault();
  const grid = field.closest("[data-sheet]");
  const row = field.closest("tr");
  const top = rowsOf(grid).indexOf(row);
  const left = fieldsOf(row).indexOf(field);
  const said = one("[data-pasted]", grid.closest(".card"));
  try {
    said.textContent = "";
    if (hasLevels(grid)) said.textContent = await pasteLevels(grid, text, top, left);
    else pasteRules(grid, text, top, left);
    said.className = "soft";
    fieldsOf(rowsOf(grid)[top] ?? rowsOf(grid)[0])[left].focus();
  } catch (error) {
    said.textContent = `Nothing was pasted. ${messageOf(error, "The server did not answer.")}`;
    said.className = "problem";
  }
});
