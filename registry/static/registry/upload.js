// The upload page. It sends files to the REST API with XMLHttpRequest, which reports progress.

const element = (id) => document.getElementById(id);
const form = element("upload");
const chosen = new Map(); // A relative path, and its file.
const GENERIC_NAME = /^(model|openvino_model|saved_model|inference|frozen_graph)$/i;
// The two files of each format that needs more than one.
const FILE_PAIRS = [
  [/\.xml$/i, /(?<!pytorch_model[^/]*)\.bin$/i],
  [/\.pdmodel$/i, /\.pdiparams$/i],
  [/\.safetensors$/i, /(^|\/)config\.json$/i],
];
let refused = false; // The chosen files have been refused, and not changed since.
let suggestedName = "";
let question = null; // The question that the page is showing about a name that is taken.

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ["bytes", "KB", "MB", "GB", "TB"][power];
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

function show(id, text) {
  element(id).textContent = text;
  element(id).hidden = !text;
}

function showError(message) {
  const [text, ...lines] = message.split("\n\n"); // Lines that export the file may follow.
  show("error", text);
  show("export-lines", lines.join("\n\n"));
  if (text) element("error").scrollIntoView({ block: "center" });
}

function showRefusal(message) {
  showError(`Nothing was uploaded. ${message}`);
}

function showQuestion(asked) {
  question = asked;
  show("taken", asked?.text ?? "");
  show("confirm", asked?.button ?? "");
  element("send").hidden = Boolean(asked);
}

// Asks the server about the name, and has it read the notes, tags and metrics. The answer is null
// if the name has been edited meanwhile.
async function checkName() {
  const name = element("name").value.trim();
  const body = new URLSearchParams([["name", name], ...new FormData(form)]);
  const verdict = await fetch(location.href, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "The server did not answer, or you are logged out. Reload the page." }));
  if (name !== element("name").value.trim()) return null;
  return { name, ...verdict };
}

// Only a submission shows errors, since a name may be half typed.
async function warnOfTakenName() {
  const verdict = await checkName();
  if (verdict) showQuestion(verdict.question);
}

function showChosen() {
  const rows = [...chosen].slice(0, 100).map(([path, file]) => {
    const row = document.createElement("li");
    const remove = document.createElement("button");
    Object.assign(remove, { type: "button", textContent: "Remove", ariaLabel: `Remove ${path}` });
    remove.addEventListener("click", () => {
      chosen.delete(path);
      refused = false;
      showChosen();
    });
    const label = Object.assign(document.createElement("code"), { textContent: path });
    row.append(label, size(file.size), remove);
    return row;
  });
  if (chosen.size > rows.length) {
    const more = `and ${chosen.size - rows.length} more`;
    rows.push(Object.assign(document.createElement("li"), { textContent: more }));
  }
  element("conversion").hidden = ![...chosen.keys()].some((path) => /\.safetensors$/i.test(path));
  element("chosen").replaceChildren(...rows);
}

// Whether the new files are the other half of the chosen ones, such as a forgotten .bin.
function completesChosen(paths) {
  const has = (among, half) => among.some((path) => half.test(path));
  const completes = (old, added) =>
    has([...chosen.keys()], old) && has(paths, added) && !has(paths, old);
  return FILE_PAIRS.some(([a, b]) => completes(a, b) || completes(b, a));
}

function dropRefused() {
  const [first, ...others] = chosen.keys();
  const more = others.length ? ` and ${others.length} more` : "";
  show("dropped", `Dropped what was refused: ${first}${more}.`);
  chosen.clear();
  if (element("name").value === suggestedName) element("name").value = "";
}

// New files are added to those already chosen, unless the server refused those.
function add(entries) {
  if (!entries.length) return;
  show("dropped", "");
  if (refused && !completesChosen(entries.map(([path]) => path))) dropRefused();
  refused = false;
  for (const [path, file] of entries) {
    if (!path.split("/").includes(".git")) chosen.set(path, file);
  }
  const stem = entries[0][0].split("/")[0].replace(/(\.tar)?\.\w+$/i, "");
  if (!element("name").value && !GENERIC_NAME.test(stem)) {
    suggestedName = stem.replace(/[^\w.+-]+/g, "-").replace(/^\W+|-+$/g, "");
    element("name").value = suggestedName;
  }
  warnOfTakenName();
  showError("");
  showChosen();
}

async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = entry.createReader();
  const found = [];
  for (;;) {
    // A folder is read a portion at a time.
    const portion = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!portion.length) return found;
    for (const child of portion) found.push(...(await filesUnder(child)));
  }
}

function showSending(sending) {
  element("sending").hidden = element("cancel").hidden = !sending;
  element("send").disabled = element("confirm").disabled = sending;
}

function showProgress({ loaded, total }) {
  const done = loaded === total;
  element("progress").value = loaded / total;
  element("progress-text").textContent = done
    ? "Sent. Unpacking and storing…"
    : `${size(loaded)} of ${size(total)}`;
  element("cancel").hidden = done; // From here on, the server finishes either way.
}

function send({ name, fields }) {
  const body = new FormData();
  for (const [field, text] of Object.entries(fields)) body.append(field, text);
  for (const [path, file] of chosen) {
    body.append("files", file);
    body.append("paths", path);
  }
  if (!element("conversion").hidden) body.append("weight_format", element("weight-format").value);
  const request = new XMLHttpRequest();
  request.open("POST", `${form.dataset.api}${encodeURIComponent(name)}/versions/`);
  request.setRequestHeader("X-CSRFToken", form.elements.csrfmiddlewaretoken.value);
  request.responseType = "json";
  request.upload.onprogress = showProgress;
  request.onerror = () => showError("The connection broke, or a file changed. Try again.");
  request.onloadend = () => showSending(request.status === 202);
  request.onload = () => {
    if (request.status !== 202) {
      refused = [400, 413].includes(request.status);
      const text = request.response?.error ?? `The server answered ${request.status}.`;
      // After a proxy's timeout, the server may yet store the files.
      return request.status < 500 ? showRefusal(text) : showError(text);
    }
    const query = new URLSearchParams({ name });
    if (!request.response.created) query.set("repeated", "");
    location.assign(`${form.dataset.next}?${query}`);
  };
  element("cancel").onclick = () => request.abort();
  showError("");
  showSending(true);
  showProgress({ loaded: 0, total: 1 });
  request.send(body);
}

for (const input of [element("files"), element("folder")]) {
  input.addEventListener("change", (event) => {
    event.stopImmediatePropagation(); // Unfold's own listener expects Unfold's widget.
    add([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));
    input.value = "";
  });
}

// The whole page takes a drop; otherwise a near miss would make the browser open the file.
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  element("drop").classList.add("vino-over");
});
document.addEventListener("dragleave", () => element("drop").classList.remove("vino-over"));
document.addEventListener("drop", async (event) => {
  event.preventDefault();
  element("drop").classList.remove("vino-over");
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
  add((await Promise.all(entries.filter(Boolean).map(filesUnder))).flat());
});

let typing;
element("name").addEventListener("input", () => {
  showQuestion(null);
  clearTimeout(typing);
  typing = setTimeout(warnOfTakenName, 300);
});

let checking = false; // So that a double click sends the files once.
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const total = [...chosen.values()].reduce((sum, file) => sum + file.size, 0);
  const limit = Number(form.dataset.maxBytes);
  if (!chosen.size) return showError("Choose the model's files first.");
  if (total > limit) {
    refused = true;
    return showRefusal(`These files are ${size(total)}; the limit is ${size(limit)}.`);
  }
  if (checking) return;
  const confirmed = event.submitter === element("confirm") ? question?.name : null;
  checking = true;
  const verdict = await checkName();
  checking = false;
  if (!verdict) return;
  showQuestion(verdict.question);
  if (verdict.error) return showRefusal(verdict.error);
  if (!verdict.question || confirmed === verdict.name) return send(verdict);
  showError("");
  element("taken").scrollIntoView({ block: "center" });
});
