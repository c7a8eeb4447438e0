// Forms, which are posted first as a dry run, and the dialog that shows what came of them.

import { all, element, failure, labelCells, on, one, save } from "./dom.js";
import { forgetDraft } from "./drafts.js";
import { textOf } from "./grid.js";
import { Problem, messageOf, post, request, succeeded } from "./requests.js";

const MAX_FILE_BYTES = 23 << 20;
const NO_ANSWER = "The server did not answer. If a change was under way, it is safe to send it again.";

/**
 * What the dialog is about.
 * @typedef {object} Question
 * @property {AbortController} stop
 * @property {() => unknown} again
 * @property {HTMLFormElement} [form]
 * @property {Record<string, any>} [body]
 * @property {boolean} [isSending] A change, and no dry run, is under way.
 * @property {boolean} [changed]
 */

/** @type {HTMLDialogElement} */
const dialog = one("dialog");
const content = one("dialog .content");
/** @type {Question} */
let asked;

/** @param {File} file */
function base64Of(file) {
  if (file.size > MAX_FILE_BYTES) throw new Problem(`${file.name} is larger than ${MAX_FILE_BYTES >> 20} MB. Split it, or ask an engineer to send it.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(`${reader.result}`.split(",")[1] ?? "");
    reader.onerror = () => reject(new Problem(`${file.name} has changed or cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

/** @param {HTMLInputElement} field */
function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (!field.value) return undefined;
  if (field.type === "file") return base64Of(field.files[0]);
  if (field.type === "number") return field.valueAsNumber;
  if (field.type === "datetime-local") return new Date(`${field.value}Z`).toISOString();
  if ("list" in field.dataset) return field.value.split(",").map((item) => item.trim()).filter(Boolean);
  return field.value.trim() && (field.matches("textarea") ? field.value : field.value.trim());
}

/**
 * A field's name is its path in the body, such as awards.0.xp.
 * @param {HTMLFormElement} form
 */
async function bodyOf(form) {
  const body = JSON.parse(form.dataset.body);
  for (const field of /** @type {HTMLInputElement[]} */ (all("[name]", form))) {
    const value = await valueOf(field);
    const path = field.name.split(".");
    if (value !== undefined) path.slice(0, -1).reduce((inner, key) => (inner[key] ??= {}), body)[path.at(-1)] = value;
  }
  for (const grid of all("[data-sheet]", form)) body[grid.dataset.sheet] = { text: textOf(grid) };
  return body;
}

/**
 * The buttons go before anything is sent, so a second click finds nothing to press.
 * @param {Question} its
 * @param {Record<string, any>} body
 */
async function send(its, body) {
  const bar = element("progress", "");
  const doing = element("p", "waiting", "Working…");
  content.replaceChildren(doing, bar);
  its.again = () => send(its, body);
  its.isSending = !body.dry_run;
  /** @type {(step: string, share: number) => void} */
  const progress = (step, share) => {
    doing.textContent = `${step[0].toUpperCase()}${step.slice(1)}…`;
    bar.value = share;
  };
  try {
    show(its, (await post(its.form.dataset.route, body, { signal: its.stop.signal, progress })).html);
  } catch (error) {
    if (its.stop.signal.aborted) return;
    content.replaceChildren(failure(messageOf(error, NO_ANSWER)));
  }
  its.isSending = false;
  // Somebody has closed it while their change was on its way.
  if (!dialog.open) dialog.showModal();
  // Never the button that confirms, so that a held key sends nothing.
  (one("[data-done], [data-again]", content) ?? one("[data-close]", dialog)).focus({ preventScroll: true });
}

/**
 * @param {Question} its
 * @param {string} html
 */
function show(its, html) {
  content.innerHTML = html;
  labelCells(content);
  its.changed ||= one("[data-done]", content) !== null;
  if (its.changed) forgetDraft(its.form);
  // The rows of a sheet count from its header, which a table does not show.
  for (const problem of one("[data-sheet]", its.form) ? all("[role=alert] li", content) : []) {
    const place = /^row \d+, column (xp_to_next|reward)/.test(problem.textContent) ? "Level" : "Rule";
    problem.textContent = problem.textContent.replace(/^row (\d+), column/, (_, row) => `${place} ${row - 1},`).replace("xp_to_next", "XP to next");
  }
}

/**
 * @param {string} title
 * @param {Omit<Question, "stop">} about
 */
function open(title, about) {
  asked = { stop: new AbortController(), ...about };
  one("h2", dialog).textContent = title;
  content.replaceChildren(element("p", "waiting", "Working…"));
  if (!dialog.open) dialog.showModal();
  return asked;
}

/**
 * @param {string} title
 * @param {string} message
 * @param {() => unknown} again
 */
export function showFailure(title, message, again) {
  open(title, { again });
  content.replaceChildren(failure(message));
}

/** A change that is on its way keeps the dialog, so that its outcome is seen. */
function isFree() {
  if (asked?.isSending && !dialog.open) dialog.showModal();
  return !dialog.open;
}

/** @param {HTMLAnchorElement} link */
async function exportFrom(link) {
  const { stop } = open("Export this player", { again: () => exportFrom(link) });
  try {
    const reply = await succeeded(await request(link.href, { signal: stop.signal }));
    save(await reply.blob(), link.download);
    dialog.close();
  } catch (error) {
    if (!stop.signal.aborted) content.replaceChildren(failure(`Nothing was saved. ${messageOf(error, "The server did not answer.")}`));
  }
}

/**
 * The second click of a double click may land on a button that has only just appeared.
 * @param {string} selector
 * @param {(button: HTMLElement) => unknown} action
 */
function onPress(selector, action) {
  on("click", `dialog ${selector}`, (button, event) => event.detail <= 1 && action(button));
}

on("submit", "form[data-route]", async (form, event) => {
  event.preventDefault();
  if (!isFree()) return;
  const its = open(form.dataset.title, { form, again: () => dialog.close() });
  try {
    its.body = await bodyOf(form);
  } catch (error) {
    return content.replaceChildren(failure(messageOf(error, "The form cannot be read.")));
  }
  await send(its, one("[data-at-once]", form) ? its.body : { ...its.body, dry_run: true });
});

on("click", "a[data-export]", (link, event) => {
  event.preventDefault();
  if (isFree()) exportFrom(link);
});

onPress("[data-close]", () => dialog.close());
onPress("[data-again]", () => asked.again());
onPress("[data-confirm]", (button) => send(asked, { ...asked.body, ...JSON.parse(button.dataset.confirm) }));
onPress("[data-amend]", (button) => send(asked, { ...Object.assign(asked.body, JSON.parse(button.dataset.amend)), dry_run: true }));

// A change goes on when its dialog is closed. Only a dry run is given up.
dialog?.addEventListener("close", () => {
  if (asked.isSending || dialog.open) return;
  asked.stop.abort();
  if (!asked.changed) return;
  // A scheduled change that has been edited has another id now.
  const next = new URL(location.href);
  next.searchParams.delete("change");
  if (new URL(location.href).searchParams.has("change")) location.replace(next);
  else location.reload();
});
