// All that the console does in the browser. Pages ask for it with attributes:
//
//   data-load, data-every    parts.js: a part that is fetched after the page, and again every so many seconds
//   data-route, data-body    dialog.js: a form that is posted as JSON, first as a dry run, whose report a dialog shows
//   data-confirm             the button in that report which posts it for real, with these fields added
//   data-amend               a button that repeats the dry run, with these fields added
//   data-at-once             the button of a form that changes nothing, and so needs no dry run
//   data-export              a link whose file is saved only if it is the document that was asked for
//   data-sheet               grid.js, paste.js: a table of fields, which is posted as a sheet
//   data-draft               drafts.js: its form outlives the page
//   data-list                lists.js: a list that can be downloaded
//   data-chart               charts.js: the values of a chart

import "./charts.js";
import "./lists.js";
import "./parts.js";
import "./paste.js";
import { showFailure } from "./dialog.js";
import { labelCells, on, one } from "./dom.js";
import { Problem, messageOf, request, succeeded } from "./requests.js";

/**
 * @param {string} method
 * @param {object} body
 */
function session(method, body) {
  return request("/v1/session", { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
}

async function signOut() {
  try {
    await succeeded(await session("DELETE", {}));
    location.reload();
  } catch {
    showFailure("Sign out", "Signing out failed, so you are still signed in. Try again before you leave this browser.", signOut);
  }
}

on("submit", "[data-sign-in]", async (form, event) => {
  event.preventDefault();
  try {
    const reply = await session("POST", { token: form.elements.token.value });
    if (reply.status === 401) throw new Problem("That is not the token of any user.");
    await succeeded(reply);
    location.reload();
  } catch (error) {
    one(".problem", form).textContent = messageOf(error, "The server did not answer.");
  }
});

on("click", "[data-sign-out]", signOut);
labelCells(document);
