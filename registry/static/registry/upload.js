// The upload page. It sends files to the REST API with XMLHttpRequest, which reports progress.

const element = (id) => document.getElementById(id);
const form = element("upload");
const chosen = new Map(); // A relative path, and its file.
const GENERIC_NAME = /^(model|openvino_model|saved_model|inference|frozen_graph)$/i;

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const unit = ["bytes", "KB", "MB", "GB", "TB"][power];
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

function showError(text) {
  element("error").textContent = text;
  element("error").hidden = !text;
}

function showChosen() {
  const rows = [...chosen].slice(0, 100).map(([path, file]) => {
    const row = document.createElement("li");
    const remove = document.createElement("button");
    Object.assign(remove, { type: "button", textContent: "Remove", ariaLabel: `Remove ${path}` });
    remove.addEventListener("click", () => {
      chosen.delete(path);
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

// Choices add up, so a forgotten .bin can be added after the refusal that names it.
function add(entries) {
  for (const [path, file] of entries) {
    if (!path.split("/").includes(".git")) chosen.set(path, file);
  }
  const stem = entries[0]?.[0].split("/")[0].replace(/(\.tar)?\.\w+$/i, "") ?? "";
  if (!element("name").value && !GENERIC_NAME.test(stem)) {
    element("name").value = stem.replace(/[^\w.+-]+/g, "-").replace(/^\W+|-+$/g, "");
  }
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
  element("send").disabled = sending;
}

function showProgress({ loaded, total }) {
  const done = loaded === total;
  element("progress").value = loaded / total;
  element("progress-text").textContent = done
    ? "Sent. Unpacking and storing…"
    : `${size(loaded)} of ${size(total)}`;
  element("cancel").hidden = done; // From here on, the server finishes either way.
}

function send(name) {
  const body = new FormData();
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
      return showError(request.response?.error ?? `The server answered ${request.status}.`);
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

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const total = [...chosen.values()].reduce((sum, file) => sum + file.size, 0);
  const limit = Number(form.dataset.maxBytes);
  if (!chosen.size) showError("Choose the model's files first.");
  else if (total > limit) showError(`These files are ${size(total)}; the limit is ${size(limit)}.`);
  else send(element("name").value.trim());
});
