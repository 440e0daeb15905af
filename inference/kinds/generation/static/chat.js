// A streamed chat or, for a model with no chat template, a text to continue.

import { button, dataUrl, element, labelled, note, problem, row, stack, textarea } from "../../registry/playground/parts.js";
import { samplingSettings } from "./sampling.js";

// Pieces arrive in bursts, so over fewer or a shorter time their rate is not the model's.
const TIMED_PIECES = 8;
const TIMED_SECONDS = 0.25;

async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  const read = () => reader.read().catch(() => ({ done: true })); // The connection broke.
  for (let chunk; !(chunk = await read()).done; ) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks.filter((each) => each.startsWith("data: "))) {
      if (block === "data: [DONE]") return;
      const event = JSON.parse(block.slice(6));
      if (event.error) throw new Error(event.error.message);
      yield event;
    }
  }
  throw new Error("The answer was cut off.");
}

/** Until the end brings the true count, each piece is taken for a token. */
class Speed {
  started = performance.now();
  pieces = 0;
  tokens = 0;
  exact = false;

  piece() {
    this.last = performance.now();
    this.first ??= this.last;
    this.tokens = ++this.pieces;
  }

  toString() {
    if (!this.first) return "No tokens";
    const about = this.exact ? "" : "~";
    const seconds = (this.last - this.first) / 1000;
    const timed = this.pieces >= TIMED_PIECES && seconds >= TIMED_SECONDS;
    const rate = timed ? ` · ${about}${((this.tokens - 1) / seconds).toFixed(1)} tokens/s` : "";
    return `First token in ${(this.first - this.started).toFixed(0)} ms${rate} · ${about}${this.tokens} token${this.tokens === 1 ? "" : "s"}`;
  }
}

export function chatPanel(client, { chat, images }) {
  const transcript = element("div", { className: "vino-transcript", role: "log" });
  const editor = textarea("", 2, { placeholder: chat ? "Ask something" : "The beginning of a text" });
  const system = textarea("", 2);
  const sampling = samplingSettings(chat && labelled("System message", system));
  const [sendButton, stopButton] = [button("Send", send, true), button("Stop", () => running.abort())];
  stopButton.hidden = true;
  // The input stays out of the page, where the theme's script would mistake it for a theme widget.
  const picker = element("input", { type: "file", accept: "image/*", multiple: true });
  const attachButton = images && button("Attach images", () => picker.click());
  let attached = [];
  function attach(urls) {
    attached = urls;
    if (images) attachButton.textContent = urls.length ? `${urls.length} attached` : "Attach images";
  }
  picker.onchange = async () => {
    attach([...attached, ...(await Promise.all([...picker.files].map(dataUrl)))]);
    picker.value = "";
  };
  let messages = [];
  let running = null;

  function request(content, settings) {
    const fields = { ...settings, stream: true, stream_options: { include_usage: true } };
    if (!chat) return ["completions", { prompt: content, ...fields }];
    const opening = system.value.trim() ? [{ role: "system", content: system.value }] : [];
    return ["chat/completions", { messages: [...opening, ...messages, { role: "user", content }], ...fields }];
  }

  function following(change) {
    const atEnd = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight < 40;
    change();
    if (atEnd) transcript.scrollTop = transcript.scrollHeight;
  }

  async function send() {
    const text = editor.value;
    const settings = !running && text.trim() && sampling.read();
    if (!settings) return;
    const [thought, answer, figures] = [note(), element("p", { className: "vino-answer" }), note("Waiting…")];
    const turn = element("div", { className: "vino-turn" }, thought, answer, figures);
    const question = element("p", { className: "vino-turn vino-asked" }, text, ...attached.map((src) => element("img", { src, alt: "An attached image" })));
    const parts = attached.map((url) => ({ type: "image_url", image_url: { url } }));
    const content = parts.length ? [...parts, { type: "text", text }] : text;
    attach([]);
    transcript.append(question, turn);
    transcript.scrollTop = transcript.scrollHeight;
    [editor.value, running, sendButton.hidden, stopButton.hidden] = ["", new AbortController(), true, false];
    const history = messages;
    let speed = new Speed();
    let ending = "";
    let painting = 0;
    const whole = { said: "", reasoned: "" };
    function paint() {
      painting = clearTimeout(painting);
      following(() => {
        [thought.textContent, answer.textContent] = [whole.reasoned, whole.said];
        if (speed.first || !running) figures.textContent = speed.first || ending ? `${speed}${ending}` : "";
      });
    }
    try {
      await client.authorize();
      speed = new Speed();
      for await (const { choices, usage } of events(await client.open(...request(content, settings), running.signal))) {
        const { delta = {}, text: more, finish_reason } = choices[0] ?? {};
        const [said, reasoned] = [more ?? delta.content ?? "", delta.reasoning_content ?? ""];
        if (said || reasoned) speed.piece();
        if (usage) Object.assign(speed, { tokens: usage.completion_tokens, exact: true });
        if (finish_reason === "length") ending = " · reached its limit";
        whole.said += said;
        whole.reasoned += reasoned;
        painting ||= setTimeout(paint, 50); // A small model writes faster than a page can be laid out.
      }
    } catch (error) {
      if (running.signal.aborted) ending = " · stopped";
      else if (sampling.blame(error)) for (const unsent of [question, turn]) unsent.remove();
      else following(() => answer.after(problem(error)));
    }
    [running, sendButton.hidden, stopButton.hidden] = [null, false, true];
    paint();
    if (answer.textContent) history.push({ role: "user", content }, { role: "assistant", content: answer.textContent });
    else editor.value ||= text;
  }

  function clear() {
    running?.abort();
    messages = [];
    attach([]);
    transcript.replaceChildren();
  }

  editor.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  return stack(
    transcript,
    labelled(chat ? "Message" : "Prompt", editor),
    row(sendButton, stopButton, attachButton, button("Clear", clear)),
    sampling.place,
  );
}
