// The traffic charts, drawn with the Chart.js that the admin's theme brings.

import { follow } from "./live.js";

const CHARTS = [
  ["Requests a second", { requests_per_second: ["All", "busy"], errors_per_second: ["Errors", "bad"] }],
  ["Latency, ms", { p50_ms: ["p50", "good"], p95_ms: ["p95", "busy"], p99_ms: ["p99", "accent"] }],
  ["Queue depth", { queue: ["Waiting", "busy"] }],
  ["Tokens a second", { tokens_per_second: ["Generated", "good"] }],
];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--vino-${name}`);
const clock = (seconds, more) =>
  new Date(seconds * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23", timeZone: "UTC", ...more });

let points = [];
let minutes = 60;

function create([title, lines]) {
  const figure = document.createElement("figure");
  const [caption, frame, canvas] = ["figcaption", "div", "canvas"].map((tag) => document.createElement(tag));
  caption.textContent = canvas.ariaLabel = title;
  canvas.role = "img";
  frame.append(canvas);
  figure.append(caption, frame);
  document.getElementById("charts").append(figure);
  const datasets = Object.entries(lines).map(([key, [label, tone]]) => ({ key, label, tone, data: [] }));
  return new Chart(canvas, {
    type: "line",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      parsing: false,
      interaction: { mode: "index", intersect: false },
      elements: { line: { borderWidth: 1.5 }, point: { radius: isolated, hoverRadius: 3 } },
      scales: {
        x: {
          type: "linear",
          grid: { display: false },
          title: { display: true, text: "UTC", padding: 0 },
          ticks: { callback: (at) => clock(at), maxRotation: 0, includeBounds: false },
        },
        y: { beginAtZero: true, border: { display: false }, ticks: { maxTicksLimit: 4 } },
      },
      plugins: {
        legend: { display: true, align: "end", labels: { boxWidth: 8, boxHeight: 8 } },
        tooltip: { callbacks: { title: ([item]) => `${clock(item.parsed.x, { second: "2-digit" })} UTC` } },
      },
    },
  });
}

// A line needs two points, so a lone request's latency gets a dot.
function isolated({ dataset, dataIndex }) {
  const known = (offset) => dataset?.data[dataIndex + offset]?.y != null;
  return known(0) && !known(-1) && !known(1) ? 2 : 0;
}

const charts = CHARTS.map(create);

function draw() {
  const end = points.at(-1)?.at ?? Date.now() / 1000;
  const start = end - minutes * 60;
  const visible = points.filter(({ at }) => at >= start);
  for (const chart of charts) {
    for (const dataset of chart.data.datasets) {
      dataset.data = visible.map((point) => ({ x: point.at, y: point[dataset.key] }));
      dataset.borderColor = dataset.backgroundColor = colour(dataset.tone);
    }
    const { x, y } = chart.options.scales;
    Object.assign(x, { min: start, max: end });
    x.ticks.stepSize = minutes * 12;
    x.title.color = x.ticks.color = y.ticks.color = chart.options.plugins.legend.labels.color = colour("subtle");
    x.border.color = y.grid.color = colour("line");
    y.suggestedMax = chart.data.datasets.some(({ data }) => data.some((point) => point.y)) ? undefined : 1;
    chart.update();
  }
}

const spans = [...document.querySelectorAll("#spans button")];
for (const button of spans) {
  button.onclick = () => {
    for (const other of spans) other.ariaPressed = other === button;
    minutes = Number(button.dataset.minutes);
    draw();
  };
}
new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["class"] }); // Redraws when the theme changes.
follow("traffic", (latest) => {
  points = latest;
  draw();
});
draw();
