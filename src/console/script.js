// All that the console does in the browser. Pages ask for it with attributes:
//
//   data-load, data-every    a part that is fetched after the page, and again every so many seconds
//   data-route, data-body    a form that is posted as JSON: first as a dry run, whose report a dialog shows
//   data-confirm             the button in that report which posts it for real, with these fields added
//   data-at-once             the button of a form that changes nothing, and so needs no dry run
//   data-export              a link whose file is saved only if it is the document that was asked for
//   data-sheet               a table of fields, which is posted as a sheet with the header in data-columns
//
// HTML from the server is escaped there. Anything else is only ever set as text.

const MAX_FILE_BYTES = 23 << 20;
const NO_ANSWER = "The server did not answer. If a change was under way, it is safe to send it again.";
const SIGNED_OUT = "You are signed out. Sign in in another tab, and then try again.";

const dialog = document.querySelector("dialog");
const content = dialog?.querySelector(".content");
/** What the dialog is about: { form, body, stop, again, changed }. */
let asked = null;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function failure(message) {
  const again = element("button", "", "Try again");
  again.dataset.again = "";
  const notice = element("div", "notice bad", element("p", "", message), again);
  notice.role = "alert";
  return notice;
}

/** An error whose message is for the person. */
class Problem extends Error {}

const messageOf = (error, otherwise) => (error instanceof Problem ? error.message : otherwise);

/**
 * Every request goes through here. An SSO proxy whose session has ended answers with a redirect, a refusal or its own
 * login page, none of which may be taken for the server's reply.
 */
async function request(url, options = {}) {
  const reply = await fetch(url, { ...options, redirect: "manual" });
  if (reply.headers.has("x-xpledger")) return reply;
  if (reply.type === "opaqueredirect" || reply.ok || [401, 403, 407, 511].includes(reply.status)) throw new Problem(SIGNED_OUT);
  throw new Error();
}

/** For a route that answers in JSON. */
async function succeeded(reply) {
  if (reply.status === 401) throw new Problem(SIGNED_OUT);
  if (!reply.ok) throw new Problem(`${(await reply.json()).error.message.replace(/^./, (first) => first.toUpperCase())}.`);
  return reply;
}

/** For a narrow window, where the header of a wide table is hidden. */
function labelCells(within) {
  for (const table of within.querySelectorAll("table:has(thead th:nth-child(4)):not(.grid, details table)")) {
    for (const cell of table.querySelectorAll("tbody tr > *")) cell.dataset.label = table.rows[0].cells[cell.cellIndex].textContent;
  }
}

labelCells(document);

// Parts

async function load(part) {
  try {
    const reply = await request(part.dataset.load);
    if (reply.status === 401) return location.reload();
    if (!reply.headers.get("content-type")?.startsWith("text/html")) throw new Error();
    part.innerHTML = await reply.text();
    labelCells(part);
  } catch (error) {
    part.replaceChildren(failure(messageOf(error, "The server did not answer, so this cannot be shown.")));
  }
}

async function keepFresh(part) {
  // What somebody has moved to by keyboard is not taken from under them.
  if (!document.hidden && !part.querySelector("a:focus-visible")) await load(part);
  setTimeout(keepFresh, part.dataset.every * 1000, part);
}

for (const part of document.querySelectorAll("[data-load]")) {
  load(part).then(() => part.dataset.every && setTimeout(keepFresh, part.dataset.every * 1000, part));
}

// Tables that are edited as sheets

const fieldsOf = (row) => [...row.querySelectorAll("input, textarea")];

function sheetOf(grid) {
  const quote = (text) => `"${text.replaceAll('"', '""')}"`;
  // The apostrophe stops a spreadsheet from taking a reward for a formula, and the server takes it off again.
  const cell = (field) => (field.matches("textarea") ? field.value.replace(/^\s*(?=[=+@-])/, "'") : field.value);
  const cells = (row) => [...[...row.querySelectorAll("[data-level]")].map((level) => level.textContent), ...fieldsOf(row).map(cell)];
  return [grid.dataset.columns, ...[...grid.tBodies[0].rows].map((row) => cells(row).map(quote).join(","))].join("\n");
}

function addRow(grid) {
  const row = grid.tBodies[0].appendChild(grid.tBodies[0].lastElementChild.cloneNode(true));
  fieldsOf(row).forEach((field) => (field.value = ""));
  row.classList.add("edited");
  return row;
}

/** The last level has no step, and every other has one. */
function renumber(grid) {
  let total = 0;
  const rows = [...grid.tBodies[0].rows].filter((row) => row.querySelector("[data-step]"));
  if (rows.at(-1)?.querySelector("[data-step]").value) rows.push(addRow(grid));
  rows.forEach((row, index) => {
    const step = row.querySelector("[data-step]");
    row.querySelector("[data-level]").textContent = index + 1;
    row.querySelector("[data-total]").textContent = Number.isInteger(total) ? total.toLocaleString("en") : "";
    step.required = index < rows.length - 1;
    total += Number(step.value);
  });
}

/** A spreadsheet copies cells with tabs between them, and quotes a cell of several lines. */
function cellsOf(text) {
  const rows = [[]];
  for (const [, quoted, plain, end] of text.replace(/\r?\n$/, "").matchAll(/(?:"((?:[^"]|"")*)"|([^\t\r\n]*))(\t|\r?\n|$)/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (!end) break;
    if (end !== "\t") rows.push([]);
  }
  return rows;
}

function paste(grid, first, cells) {
  let row = first.closest("tr");
  const column = fieldsOf(row).indexOf(first);
  const room = fieldsOf(row).length - column;
  const isTooWide = cells.some((texts) => texts.length > room);
  // Whole rows start with their level, and would put it where the step belongs.
  first.setCustomValidity(isTooWide ? `That is more than the ${room} columns from here on. Copy fewer, or use Upload.` : "");
  if (isTooWide) return first.reportValidity(), setTimeout(() => first.setCustomValidity(""), 4000);
  for (const texts of cells) {
    row ??= addRow(grid);
    texts.forEach((text, index) => (fieldsOf(row)[column + index].value = text));
    row.classList.add("edited");
    row = row.nextElementSibling;
  }
  renumber(grid);
}

document.addEventListener("paste", (event) => {
  const [grid, text] = [event.target.closest?.("[data-sheet]"), event.clipboardData.getData("text")];
  if (!grid || event.target.readOnly || !/[\t\n]/.test(text)) return;
  event.preventDefault();
  paste(grid, event.target, cellsOf(text));
});

document.addEventListener("input", ({ target }) => {
  const grid = target.closest("[data-sheet]");
  if (!grid) return;
  target.closest("tr").classList.add("edited");
  renumber(grid);
});

document.addEventListener("keydown", (event) => {
  const row = event.target.closest("[data-sheet] tr");
  const isOneLine = row && !event.target.list && !event.target.value.includes("\n") && !event.shiftKey;
  const way = isOneLine && { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling", Enter: "nextElementSibling" }[event.key];
  if (!way) return;
  event.preventDefault();
  if (row[way]) fieldsOf(row[way])[fieldsOf(row).indexOf(event.target)].select();
});

addEventListener("beforeunload", (event) => {
  if (document.querySelector(".edited") && !asked?.changed) event.preventDefault();
});

// Forms

function base64Of(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is larger than ${MAX_FILE_BYTES >> 20} MB. Split it, or ask an engineer to send it.`);
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), {
      onload: () => resolve(reader.result.split(",")[1] ?? ""),
      onerror: () => reject(new Error(`${file.name} has changed or cannot be read. Choose it again.`)),
    });
    reader.readAsDataURL(file);
  });
}

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (!field.value) return undefined;
  if (field.type === "file") return base64Of(field.files[0]);
  if (field.type === "number") return field.valueAsNumber;
  if (field.type === "datetime-local") return new Date(`${field.value}Z`).toISOString();
  if ("list" in field.dataset) return field.value.split(",").map((item) => item.trim()).filter(Boolean);
  return field.value.trim() && (field.matches("textarea") ? field.value : field.value.trim());
}

/** A field's name is its path in the body, such as awards.0.xp. */
async function bodyOf(form) {
  const body = JSON.parse(form.dataset.body);
  for (const field of form.querySelectorAll("[name]")) {
    const [value, path] = [await valueOf(field), field.name.split(".")];
    if (value !== undefined) path.slice(0, -1).reduce((inner, key) => (inner[key] ??= {}), body)[path.at(-1)] = value;
  }
  for (const grid of form.querySelectorAll("[data-sheet]")) body[grid.dataset.sheet] = { text: sheetOf(grid) };
  return body;
}

function merged(body, more) {
  const entries = Object.entries(more).map(([key, value]) => [key, typeof value === "object" ? { ...body[key], ...value } : value]);
  return { ...body, ...Object.fromEntries(entries) };
}

async function* linesOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** The buttons go before anything is sent, so a second click finds nothing to press. */
async function post(its, body) {
  const [bar, doing] = [element("progress", ""), element("p", "waiting", "Working…")];
  content.replaceChildren(doing, bar);
  its.again = () => post(its, body);
  try {
    const headers = { "content-type": "application/json", accept: "application/x-ndjson" };
    const reply = await request(its.form.dataset.route, { method: "POST", headers, body: JSON.stringify(body), signal: its.stop.signal });
    for await (const line of linesOf(await succeeded(reply))) {
      if (line.status) return show(its, line.html);
      if (line.doing) [doing.textContent, bar.value] = [`${line.doing[0].toUpperCase()}${line.doing.slice(1)}…`, line.share];
    }
    throw new Error();
  } catch (error) {
    if (!its.stop.signal.aborted) content.replaceChildren(failure(messageOf(error, NO_ANSWER)));
  }
}

function show(its, html) {
  content.innerHTML = html;
  labelCells(content);
  its.changed ||= content.querySelector("[data-done]") !== null;
  // The rows of a sheet count from its header, which the table of levels does not show.
  for (const problem of its.form.querySelector("[data-level]") ? content.querySelectorAll("[role=alert] li") : []) {
    problem.textContent = problem.textContent.replace(/^row (\d+), column/, (_, row) => `Level ${row - 1},`).replace("xp_to_next", "XP to next");
  }
  // Never the button that confirms, so that a held key sends nothing.
  (content.querySelector("[data-done], [data-again]") ?? dialog.querySelector("[data-close]")).focus({ preventScroll: true });
}

function openDialog(title, about) {
  asked = { stop: new AbortController(), ...about };
  dialog.querySelector("h2").textContent = title;
  content.replaceChildren(element("p", "waiting", "Working…"));
  if (!dialog.open) dialog.showModal();
  return asked;
}

async function ask(form, isAtOnce) {
  if (dialog.open) return;
  const its = openDialog(form.dataset.title, { form, again: () => dialog.close() });
  try {
    its.body = await bodyOf(form);
  } catch (error) {
    return content.replaceChildren(failure(error.message));
  }
  await post(its, isAtOnce ? its.body : { ...its.body, dry_run: true });
}

function save(blob, download) {
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download }).click();
}

async function exportFrom(link) {
  const { stop } = openDialog("Export this player", { again: () => exportFrom(link) });
  try {
    const reply = await succeeded(await request(link.href, { signal: stop.signal }));
    save(await reply.blob(), link.download);
    dialog.close();
  } catch (error) {
    if (!stop.signal.aborted) content.replaceChildren(failure(`Nothing was saved. ${messageOf(error, "The server did not answer.")}`));
  }
}

function session(method, body) {
  return request("/v1/session", { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

async function signIn(form) {
  try {
    const reply = await session("POST", { token: form.elements.token.value });
    if (reply.status === 401) throw new Problem("That is not the token of any user.");
    await succeeded(reply);
    location.reload();
  } catch (error) {
    form.querySelector(".problem").textContent = messageOf(error, "The server did not answer.");
  }
}

async function signOut() {
  try {
    await succeeded(await session("DELETE", {}));
    location.reload();
  } catch {
    openDialog("Sign out", { again: signOut });
    content.replaceChildren(failure("Signing out failed, so you are still signed in. Try again before you leave this browser."));
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if ("signIn" in form.dataset) signIn(form);
  else ask(form, form.querySelector("[data-at-once]") !== null);
});

// A change goes on when its dialog is closed. Only a dry run is given up.
dialog?.addEventListener("close", () => {
  asked.stop.abort();
  if (asked.changed) location.reload();
});

const onClick = {
  close: () => dialog.close(),
  confirm: (button) => post(asked, merged(asked.body, JSON.parse(button.dataset.confirm))),
  again: (button) => (button.closest("dialog") ? asked.again() : button.closest("[data-load]") ? load(button.closest("[data-load]")) : location.reload()),
  signOut,
  addRow: (_, grid) => {
    const row = addRow(grid);
    renumber(grid);
    fieldsOf(row.querySelector("[data-step]") ? row.previousElementSibling : row)[0].focus();
  },
  removeRow: (_, grid) => {
    if (grid.tBodies[0].rows.length <= 2) return;
    grid.tBodies[0].lastElementChild.remove();
    grid.tBodies[0].lastElementChild.querySelector("[data-step]").value = "";
    renumber(grid);
  },
  download: (button, grid) => save(new Blob(["\ufeff", sheetOf(grid)], { type: "text/csv" }), button.dataset.download),
};

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-export]");
  if (link) {
    event.preventDefault();
    if (!dialog.open) exportFrom(link);
  }
  const button = event.target.closest("button");
  const action = Object.keys(onClick).find((name) => name in (button?.dataset ?? {}));
  // The second click of a double click may land on a button that has only just appeared.
  if (action && !(event.detail > 1 && button.closest("dialog"))) onClick[action](button, button.form?.querySelector("[data-sheet]"));
});
