// The playground on a model's page: it shows the panels that the chosen version's kind names.

import { follow } from "../live.js";
import { Client } from "./client.js";
import { element, problem } from "./parts.js";
import "./tensors.js"; // Most models have this panel, so it is loaded with the page.

const STATIC = new URL("../../", import.meta.url);

const card = document.getElementById("playground");
const chooser = element("select", { className: "vino-input vino-chooser", ariaLabel: "Version to try" });
const tabs = element("div", { className: "vino-tabs" });
const stage = element("div");
card.append(element("header", { className: "vino-header" }, element("h2", {}, "Playground"), chooser), tabs, stage);

let client, described, built;
let preferred = ""; // The user's choice, kept even while that version is briefly unavailable.

// What was typed stays, for as long as the chosen version takes the same requests.
async function build() {
  const target = described.targets.find(({ choice }) => choice === chooser.value);
  const panels = described.panels[target.like];
  client.choice = target.choice;
  const wanted = JSON.stringify(panels);
  if (built === wanted) return;
  built = wanted;
  const load = ([, script, name]) =>
    import(new URL(script, STATIC)).then(
      (module) => module[name],
      () => () => problem(new Error("The panel could not be loaded. Reload the page.")),
    );
  const creators = await Promise.all(panels.map(load));
  if (built !== wanted) return; // Another version was chosen meanwhile.
  const buttons = panels.map(([title, , , options], index) => {
    let panel;
    const tab = element("button", { type: "button" }, title);
    tab.onclick = () => {
      for (const other of buttons) other.ariaPressed = other === tab;
      stage.replaceChildren((panel ??= creators[index](client, options)));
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
  build().then(() => (card.hidden = false));
});
