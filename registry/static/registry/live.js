// Keeps a page's live parts current. The server renders their HTML, and so does the escaping.

const notice = document.getElementById("live-notice");
const latest = {};
const listeners = [];
const ENDINGS = {
  4403: "You are logged out, or may no longer see this. Reload the page.",
  4404: "This has been deleted.",
};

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

function connect() {
  if (socket || document.hidden) return;
  const own = (socket = new WebSocket(location.origin.replace("http", "ws") + notice.dataset.feed));
  own.onmessage = (message) => {
    const { html = {}, data = {} } = JSON.parse(message.data);
    failures = 0;
    notice.hidden = true;
    show(html);
    Object.assign(latest, data);
    for (const [name, listener] of listeners) if (name in data) listener(data[name]);
  };
  own.onclose = ({ code }) => {
    if (socket !== own) return;
    socket = null;
    notice.textContent = ENDINGS[code] ?? "The server is not answering, so this page may be out of date.";
    notice.hidden = !(code in ENDINGS) && failures === 0;
    if (!(code in ENDINGS)) setTimeout(connect, Math.min(500 * 2 ** failures++, 10_000));
  };
}

// A tab that nobody looks at costs the server nothing.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return connect();
  const own = socket;
  socket = null;
  own?.close();
});
connect();
