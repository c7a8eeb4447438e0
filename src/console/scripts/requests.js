// Every request goes through here.

const SIGNED_OUT = "You are signed out. Sign in in another tab, and then try again.";
/** The server gives a quick request up after 50 s, and says why. */
const ANSWER_WITHIN_MS = 60_000;
/** A POST sends a line four times a second, for as long as it works. */
const NEXT_LINE_WITHIN_MS = 30_000;

/** An error whose message is for the person. */
export class Problem extends Error {}

/**
 * @param {unknown} error
 * @param {string} otherwise
 */
export function messageOf(error, otherwise) {
  return error instanceof Problem ? error.message : otherwise;
}

/**
 * @template T
 * @param {Promise<T>} work
 * @param {number} milliseconds
 * @returns {Promise<T>}
 */
function within(work, milliseconds) {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error("no answer")), milliseconds);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/**
 * An SSO proxy whose session has ended answers with a redirect, a refusal or its own login page, none of which may be
 * taken for the server's reply.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function request(url, options = {}) {
  const upload = typeof options.body === "string" ? options.body.length / 100 : 0;
  const reply = await within(fetch(url, { ...options, redirect: "manual" }), ANSWER_WITHIN_MS + upload);
  if (reply.headers.has("x-xpledger")) return reply;
  if (reply.type === "opaqueredirect" || reply.ok || [401, 407, 511].includes(reply.status)) throw new Problem(SIGNED_OUT);
  if (reply.status === 403) throw new Problem("You are signed out, or a proxy or firewall in front of xpledger refused this (403). If signing in again does not help, tell an engineer.");
  if (reply.status === 413) throw new Problem("A proxy in front of xpledger refused this as too large (413). Split the sheet, or ask an engineer to raise its limit.");
  if (reply.status < 500) throw new Problem(`A proxy in front of xpledger refused this (${reply.status}). Tell an engineer.`);
  throw new Error(reply.statusText);
}

/**
 * For a route that answers in JSON.
 * @param {Response} reply
 */
export async function succeeded(reply) {
  if (reply.status === 401) throw new Problem(SIGNED_OUT);
  if (reply.ok) return reply;
  throw new Problem(sentence((await reply.json()).error.message));
}

/** @param {string} message */
export function sentence(message) {
  return `${message.replace(/^./, (first) => first.toUpperCase())}.`;
}

/** @typedef {{ status: number, body: any, html: string }} Outcome */

/**
 * @param {string} route
 * @param {object} body
 * @param {{ signal?: AbortSignal, progress?: (doing: string, share: number) => void }} options
 * @returns {Promise<Outcome>}
 */
export async function post(route, body, { signal, progress } = {}) {
  const headers = { "content-type": "application/json", accept: "application/x-ndjson" };
  const reply = await succeeded(await request(route, { method: "POST", headers, body: JSON.stringify(body), signal }));
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { done, value } = await within(reader.read(), NEXT_LINE_WITHIN_MS);
    if (done) throw new Error("the reply was cut short");
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if (line.status) return line;
      if (line.doing) progress?.(line.doing, line.share);
    }
  }
}
