// Building blocks of the playground's panels. Text is inserted as text nodes, never as HTML.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const row = (...children) => element("div", { className: "vino-actions" }, ...children);
export const stack = (...children) => element("div", { className: "vino-panel" }, ...children);
export const note = (text = "") => element("p", { className: "vino-subtle" }, text);
export const lines = (text) => text.split("\n").filter((line) => line.trim());

export const button = (text, onclick, primary = false) =>
  element("button", { type: "button", className: `vino-button${primary ? " vino-primary" : ""}`, onclick }, text);

export const textarea = (value, rows, more) =>
  element("textarea", { className: "vino-input", value, rows, ...more });

export const labelled = (text, control) =>
  element("label", { className: "vino-field" }, element("span", { className: "vino-label" }, text), control);

/** `entries` are a text, a share from 0 to 1, and the figure to show. */
export function bars(entries) {
  const bar = ([text, share, figure]) =>
    element("li", {}, element("span", {}, text), element("b", {}, figure), element("progress", { max: 1, value: share }));
  return element("ol", { className: "vino-bars" }, ...entries.map(bar));
}

/** Where a panel's answer or error goes. Of overlapping calls, the last one started wins. */
export function outcome() {
  const place = element("div", { className: "vino-outcome vino-panel", ariaLive: "polite" });
  let turns = 0;
  async function show(work) {
    const turn = ++turns;
    place.ariaBusy = true;
    const children = await work().catch((error) => [problem(error)]);
    if (turn !== turns) return;
    place.replaceChildren(...children);
    place.ariaBusy = false;
  }
  return { place, show };
}

export const problem = (error) =>
  element("p", { className: "vino-note vino-note-error", role: "alert" }, error.message);

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const hue = (label) => [...label].reduce((sum, letter) => (sum * 131 + letter.codePointAt(0)) % 360, 0);

/** The text, with each span marked. Spans are in order, and count whole characters as Python does. */
export function marked(text, spans) {
  const [letters, pieces] = [[...text], []];
  let done = 0;
  for (const { start, end, label, score } of spans) {
    const mark = element("mark", { title: percent(score) }, letters.slice(Math.max(start, done), end).join(""), element("small", {}, label));
    mark.style.setProperty("--hue", hue(label));
    pieces.push(letters.slice(done, start).join(""), mark);
    done = end;
  }
  return element("p", { className: "vino-marked" }, ...pieces, letters.slice(done).join(""));
}

export const dataUrl = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export function imageDrop(onImage, { preview: shown = true } = {}) {
  const preview = element("img", { alt: "The chosen image", hidden: true });
  // The input stays out of the page, where the theme's script would mistake it for a theme widget.
  const picker = element("input", { type: "file", accept: "image/*" });
  const choose = button("Choose an image", () => picker.click());
  const zone = element("div", { className: "vino-drop" }, preview, note("Drop an image here, or"), choose);
  function take(file) {
    if (!file) return;
    URL.revokeObjectURL(preview.src);
    Object.assign(preview, { src: URL.createObjectURL(file), hidden: !shown });
    preview.onerror = () => (preview.hidden = true);
    onImage(file);
  }
  picker.onchange = () => {
    take(picker.files[0]);
    picker.value = "";
  };
  zone.ondragover = zone.ondragleave = zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.toggle("vino-over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files[0]);
  };
  return zone;
}
