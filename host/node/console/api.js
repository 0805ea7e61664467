// Calls the node that served the console.

const TOKEN = "freshet.token";

/** An answer that is not a success. */
export class Refusal extends Error {
  /** @param {number} status @param {any} body */
  constructor(status, body) {
    super(body.error ?? `the node answered ${status}`);
    this.status = status;
    this.body = body;
  }
}

/** A number as it was written, since a double cannot hold every decimal or 64-bit integer. */
export class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

/** @param {string} text @returns {any} */
export function parseExactly(text) {
  /** @param {string} _ @param {unknown} value @param {{source?: string}} [context] */
  const revive = (_, value, context) =>
    typeof value === "number" ? new Digits(context?.source ?? String(value)) : value;
  return JSON.parse(text, revive);
}

/**
 * It lasts as long as the tab.
 * @param {string} token
 */
export function signIn(token) {
  sessionStorage.setItem(TOKEN, token.replace(/[^\w-]/g, ""));
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/** @typedef {{method?: string, body?: unknown, signal?: AbortSignal}} Request */

/** @param {string} path @param {Request} request @returns {Promise<Response>} */
export async function send(path, { method, body, signal } = {}) {
  const headers = {
    Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}`,
    "Content-Type": "application/json",
  };
  const text = body === undefined ? undefined : JSON.stringify(body);
  const response = await fetch(`.${path}`, {
    method: method ?? (text ? "POST" : "GET"),
    headers,
    body: text,
    signal,
  });
  if (response.ok) return response;
  if (response.status === 401 && hasToken()) {
    sessionStorage.removeItem(TOKEN);
    dispatchEvent(new Event("signedout"));
  }
  throw new Refusal(response.status, await response.json().catch(() => ({})));
}

/** @param {string} path @param {Request} [request] @returns {Promise<any>} */
export async function call(path, request) {
  return (await send(path, request)).json();
}

/**
 * The frame of the page hears of it too, and shows what needs an administrator.
 * @param {AbortSignal} signal
 * @param {"local" | "federation"} reach
 * @returns {Promise<import("./types").Status>}
 */
export async function fetchStatus(signal, reach = "local") {
  const status = await call(`/v1/status?reach=${reach}`, { signal });
  dispatchEvent(new CustomEvent("status", { detail: status }));
  return status;
}

/** @param {string} name @returns {string} */
export function queryPath(name) {
  return `/v1/queries/${encodeURIComponent(name)}`;
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function pause(milliseconds) {
  return new Promise((resume) => setTimeout(resume, milliseconds));
}

/**
 * Does something again and again while the page is in sight. A failure shows in the banner.
 * @param {AbortSignal} signal
 * @param {number} period in milliseconds
 * @param {() => Promise<void>} work
 */
export async function poll(signal, period, work) {
  while (!signal.aborted) {
    if (!document.hidden) {
      const failure = await work().catch((error) => error);
      const words =
        failure instanceof Refusal
          ? failure.message
          : failure
            ? "The node does not answer. Trying again…"
            : "";
      if (!signal.aborted) dispatchEvent(new CustomEvent("trouble", { detail: words }));
    }
    await pause(period);
  }
}

/**
 * Reads server-sent events as this node writes them. `EventSource` cannot send the token.
 * @param {ReadableStream<Uint8Array<ArrayBuffer>>} body
 * @returns {AsyncGenerator<{event?: string, id?: string, data: string}[]>}
 */
export async function* events(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  /** @param {string} line */
  const entry = (line) => [line.slice(0, line.indexOf(":")), line.slice(line.indexOf(":") + 2)];
  try {
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const blocks = (rest + read.value).split("\n\n");
      rest = blocks.pop() ?? "";
      yield blocks
        .map((block) => Object.fromEntries(block.split("\n").map(entry)))
        .filter((it) => it.data);
    }
  } finally {
    // A connection that is open and unread would hold its query back.
    await reader.cancel();
  }
}
