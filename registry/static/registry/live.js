// Keeps a page's live parts current. The server renders and escapes their HTML.

const notice = document.getElementById("live-notice");
document.getElementById("content").prepend(notice); // There it stays in view while the page scrolls.
const latest = {};
const listeners = [];
const SILENT = "The server is not answering.";
const REASONS = {
  4403: "You are logged out, or may no longer see this.",
  4404: "This has been deleted.",
  4503: "The server cannot reach its database.",
};
const FINAL = [4403, 4404];
const LATE_MS = 10_000; // A message that is this late marks the page as out of date,
const LOST_MS = 30_000; // and after this much more the connection is replaced.

/** Calls `listener` with each new value of a named piece of data. */
export function follow(name, listener) {
  listeners.push([name, listener]);
  if (name in latest) listener(latest[name]);
}

// A click is lost if its button is replaced between the press and the release.
let pressed = false;
let pending = {};
const shown = {};
addEventListener("pointerdown", (event) => (pressed = event.button === 0));
for (const ending of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(ending, () => setTimeout(() => ((pressed = false), show({})), 50));
}

function show(html) {
  Object.assign(pending, html);
  if (pressed) return;
  for (const [id, markup] of Object.entries(pending)) {
    const element = document.getElementById(id);
    if (!element || shown[id] === markup) continue;
    const scrolled = [...element.querySelectorAll(".vino-scroll")].map((e) => [e.scrollLeft, e.scrollTop]);
    const controls = () => [...element.querySelectorAll("a, button")];
    const focused = controls().find((control) => control === document.activeElement);
    element.innerHTML = shown[id] = markup;
    if (focused) controls().find((control) => control.isEqualNode(focused))?.focus({ preventScroll: true });
    element.querySelectorAll(".vino-scroll").forEach((e, index) => e.scrollTo(...(scrolled[index] ?? [0, 0])));
  }
  pending = {};
}

let socket = null;
let failures = 0;
let everConnected = false;
let currentAt = new Date();
let watchdog;

/** Says why the page is no longer current or, with no reason, clears the notice. */
function markStale(reason, offerLogin = false) {
  notice.hidden = !reason;
  document.body.classList.toggle("vino-stale", Boolean(reason));
  const time = `${currentAt.toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const text = reason ? `${reason} This page is out of date: it shows the state of ${time}. ` : "";
  if (notice.textContent === text) return; // A screen reader would repeat it at each attempt.
  notice.textContent = text;
  const here = location.pathname + location.search;
  if (offerLogin) notice.append(Object.assign(document.createElement("a"), { href: here, textContent: "Log in again" }));
}

// A frozen server or a broken network closes nothing, so only a missing message reveals it.
function expectMessage(seconds) {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    markStale(SILENT);
    watchdog = setTimeout(() => (disconnect(), connect()), LOST_MS);
  }, seconds * 1000 + LATE_MS);
}

function disconnect() {
  clearTimeout(watchdog);
  if (!socket) return;
  socket.onmessage = socket.onclose = null;
  socket.close();
  socket = null;
}

function connect() {
  if (socket || document.hidden) return;
  socket = new WebSocket(location.origin.replace("http", "ws") + notice.dataset.feed);
  expectMessage(0);
  socket.onmessage = (message) => {
    const { html = {}, data = {}, next_in } = JSON.parse(message.data);
    [failures, everConnected, currentAt] = [0, true, new Date()];
    expectMessage(next_in);
    if (!notice.hidden) markStale("");
    show(html);
    Object.assign(latest, data);
    for (const [name, listener] of listeners) if (name in data) listener(data[name]);
  };
  socket.onclose = ({ code }) => {
    disconnect();
    if (FINAL.includes(code)) return markStale(REASONS[code], code === 4403);
    const silent = everConnected ? SILENT : "The server is not answering, or a proxy does not pass WebSockets on.";
    if (failures) markStale(REASONS[code] ?? silent); // The first retry may reach another replica.
    setTimeout(connect, Math.min(500 * 2 ** failures++, 10_000));
  };
}

// A tab that nobody looks at costs the server nothing.
document.addEventListener("visibilitychange", () => (document.hidden ? disconnect() : connect()));
connect();
