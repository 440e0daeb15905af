// The playground's panel for a text-to-image model.

import { button, element, labelled, note, outcome, row, stack, textarea } from "../../registry/playground/parts.js";

export function imagePanel(client, { prompt }) {
  const editor = textarea(prompt, 2);
  const size = element("input", { className: "vino-input", placeholder: "The model's own, or as in 512x512" });
  const steps = element("input", { className: "vino-input", type: "number", min: 1, placeholder: "The model's own" });
  const { place, show } = outcome();
  async function generate() {
    const fields = { prompt: editor.value, size: size.value.trim() || null, num_inference_steps: steps.valueAsNumber || null };
    const [reply, took] = await client.ask("images/generations", fields);
    const image = element("img", { src: `data:image/png;base64,${reply.data[0].b64_json}`, alt: fields.prompt });
    return [element("div", { className: "vino-picture" }, image), note(`Answered in ${took}.`)];
  }
  return stack(labelled("Prompt", editor), row(labelled("Size", size), labelled("Steps", steps)), row(button("Generate", () => show(generate), true)), place);
}
