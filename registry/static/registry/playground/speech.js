// The playground's panel for a model that speaks.

import { button, element, labelled, note, outcome, row, stack, textarea } from "./parts.js";

export function speechPanel(client, { voices }) {
  const editor = textarea("A dry white wine goes well with fish.", 3);
  const voice = element("select", { className: "vino-input" }, new Option("Default", "default"), ...voices.map((name) => new Option(name)));
  const speed = element("input", { className: "vino-input", type: "number", min: 0.25, max: 4, step: 0.25, value: 1 });
  const player = element("audio", { controls: true, autoplay: true });
  const { place, show } = outcome();
  async function speak() {
    await client.authorize();
    const started = performance.now();
    const reply = await client.open("audio/speech", { input: editor.value, voice: voice.value, speed: speed.valueAsNumber });
    const audio = await reply.blob().catch(() => {
      throw new Error("The speech was cut off.");
    });
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(audio);
    return [player, note(`Answered in ${(performance.now() - started).toFixed(0)} ms.`)];
  }
  const options = row(voices.length > 0 && labelled("Voice", voice), labelled("Speed", speed));
  return stack(labelled("Text", editor), options, row(button("Speak", () => show(speak), true)), place);
}
