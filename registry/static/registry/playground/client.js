// Calls the public routes, as any client would, with a token for this one model.

// This script is served from static/registry/playground/, under the path of --public_url if it has one.
const ROOT = new URL("../../../", import.meta.url);

export class Client {
  choice = ""; // A version or an alias, or nothing for the default.
  #token = null;
  #renewAt = 0;

  constructor(model, csrfToken) {
    this.model = model;
    this.csrfToken = csrfToken;
    this.path = model.split("/").map(encodeURIComponent).join("/");
  }

  infer(body) {
    const version = this.choice && `/versions/${this.choice}`;
    return this.#timed(() => this.#post(`v2/models/${this.path}${version}/infer`, body));
  }

  ask(route, fields) {
    return this.#timed(() => this.open(route, fields));
  }

  open(route, fields, signal) {
    return this.#post(`v1/${route}`, JSON.stringify({ model: this.model + this.#selector, ...fields }), signal);
  }

  /** Sends the fields as a form, so that one of them may be a file. */
  upload(route, fields) {
    const form = new FormData();
    for (const [name, value] of Object.entries({ model: this.model + this.#selector, ...fields })) form.append(name, value);
    return this.#timed(() => this.#post(`v1/${route}`, form));
  }

  /** `body` is a file, or the fields of a JSON object. */
  task(body) {
    return this.#timed(() => this.#post(`v1/tasks/${this.path}${this.#selector}`, body instanceof Blob ? body : JSON.stringify(body)));
  }

  get #selector() {
    return this.choice && `@${this.choice}`;
  }

  /** Call this before timing a request, so that fetching a token is not timed. */
  async authorize() {
    if (Date.now() < this.#renewAt) return;
    const headers = { "X-CSRFToken": this.csrfToken };
    const reply = await post(`api/models/${this.path}/token/`, { headers }).catch((error) => {
      if (error.status === 401) throw new Error("You are logged out. Reload the page to log in again.");
      if (error.message.startsWith("CSRF")) throw new Error("You have logged in anew since this page was opened. Reload it.");
      throw error;
    });
    const { token, expires_in } = await reply.json();
    this.#token = token;
    this.#renewAt = Date.now() + expires_in * 500;
  }

  async #post(route, body, signal) {
    await this.authorize();
    const headers = { Authorization: `Bearer ${this.#token}` };
    if (typeof body === "string") headers["Content-Type"] = "application/json";
    return post(route, { headers, body, signal });
  }

  async #timed(call) {
    await this.authorize();
    const started = performance.now();
    const text = await (await call()).text();
    const took = `${(performance.now() - started).toFixed(0)} ms`;
    // JavaScript would refuse NaN and round a large integer, so those are kept as texts.
    const exact = (found) => (/^-?(Infinity|NaN|\d{16,})$/.test(found) ? `"${found}"` : found);
    const strict = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|[-+.\w]+/g, exact);
    return [JSON.parse(strict), took];
  }
}

async function post(route, options) {
  const reply = await fetch(new URL(route, ROOT), { method: "POST", ...options }).catch(() => {
    throw new Error("The server is not answering.");
  });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  const message = error?.message ?? error ?? `The server answered ${reply.status} ${reply.statusText}`.trim() + ".";
  throw Object.assign(new Error(message), { status: reply.status, param: error?.param });
}
