// Requests to electrod, none of which waits for ever.

/** Refusal is an answer of electrod's that is an error. Any other error is silence. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @type {Refusal | undefined} Once the password is refused, asking again would bring the browser's prompt back. */
let locked;

/** @param {string} path @param {number} seconds @param {RequestInit} [options] @returns {Promise<string>} */
export async function request(path, seconds, options = {}) {
  if (locked) throw locked;
  const signal = AbortSignal.any([AbortSignal.timeout(seconds * 1000), options.signal ?? []].flat());
  const response = await fetch(new URL(path, location.origin + location.pathname), { ...options, signal });
  const body = await response.text();
  if (response.status === 401) locked = new Refusal("This page needs http.password. Reload it to be asked again.", 401);
  if (!response.ok) throw locked ?? new Refusal(body.trim(), response.status);
  return body;
}

/** @param {unknown} error @returns {string} */
export const explain = (error) => (error instanceof Refusal ? error.message : "electrod does not answer.");
