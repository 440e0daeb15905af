// Calls the public routes, as any client would, with a token for this one model.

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
    return this.#timed(() => this.#post(`/v2/models/${this.path}${version}/infer`, body));
  }

  ask(route, fields) {
    return this.#timed(() => this.open(route, fields));
  }

  open(route, fields, signal) {
    const model = this.choice ? `${this.model}@${this.choice}` : this.model;
    return this.#post(`/v1/${route}`, JSON.stringify({ model, ...fields }), signal);
  }

  /** Call it before starting a clock. */
  async authorize() {
    if (Date.now() < this.#renewAt) return;
    const headers = { "X-CSRFToken": this.csrfToken };
    const reply = await checked(fetch(`/api/models/${this.path}/token/`, { method: "POST", headers }));
    const { token, expires_in } = await reply.json();
    this.#token = token;
    this.#renewAt = Date.now() + expires_in * 500;
  }

  async #post(url, body, signal) {
    await this.authorize();
    const headers = { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" };
    return checked(fetch(url, { method: "POST", headers, body, signal }));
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

async function checked(request) {
  const reply = await request;
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  throw new Error(error?.message ?? error ?? `The server answered ${reply.status}.`);
}
