// The playground on a model's page: it picks the panels that suit the chosen version.

import { follow } from "../live.js";
import { chatPanel } from "./chat.js";
import { Client } from "./client.js";
import { element } from "./parts.js";
import { embeddingPanel, imagePanel, rerankPanel, sentencePanel } from "./scores.js";
import { tensorPanel } from "./tensors.js";

const card = document.getElementById("playground");
const chooser = element("select", { className: "vino-input vino-chooser", ariaLabel: "Version to try" });
const tabs = element("div", { className: "vino-tabs" });
const stage = element("div");
card.append(element("header", { className: "vino-header" }, element("h2", {}, "Playground"), chooser), tabs, stage);

let client, described, built;
let preferred = ""; // It outlasts a moment in which that choice is not on offer.

function panelsFor({ kind, classifies }) {
  if (kind === "generation") return { Chat: chatPanel };
  if (kind === "embedding") return { Similarity: embeddingPanel, Tensors: tensorPanel };
  if (kind === "rerank") return { Ranking: rerankPanel, Tensors: tensorPanel };
  if (classifies) return { Labels: classifies === "images" ? imagePanel : sentencePanel, Tensors: tensorPanel };
  return { Tensors: tensorPanel };
}

// What was typed stays, for as long as the chosen version takes the same requests.
function build() {
  const target = described.targets.find(({ choice }) => choice === chooser.value);
  const shape = described.interfaces[target.like];
  client.choice = target.choice;
  if (built === JSON.stringify(shape)) return;
  built = JSON.stringify(shape);
  const buttons = Object.entries(panelsFor(shape)).map(([title, create]) => {
    let panel;
    const tab = element("button", { type: "button" }, title);
    tab.onclick = () => {
      for (const other of buttons) other.ariaPressed = other === tab;
      stage.replaceChildren((panel ??= create(client, shape)));
    };
    return tab;
  });
  tabs.replaceChildren(...buttons);
  tabs.hidden = buttons.length < 2;
  buttons[0].onclick();
}

chooser.onchange = () => {
  preferred = chooser.value;
  build();
};
follow("playground", (latest) => {
  // A replica that is starting makes everything read as loading for a moment.
  if (!latest.targets.length) return (card.hidden ||= latest.settled);
  described = latest;
  client ??= new Client(latest.model, card.dataset.csrf);
  const selected = (choice) => choice === preferred;
  chooser.replaceChildren(...latest.targets.map(({ label, choice }) => new Option(label, choice, false, selected(choice))));
  card.hidden = false;
  build();
});
