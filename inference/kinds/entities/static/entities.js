// The playground's panel for a token classifier.

import { button, labelled, marked, note, outcome, row, stack, textarea } from "../../registry/playground/parts.js";

export function entityPanel(client, { text }) {
  const editor = textarea(text, 4);
  const { place, show } = outcome();
  async function find() {
    const inputs = editor.value;
    if (!inputs.trim()) throw new Error("Enter a text.");
    const [found, took] = await client.task({ inputs, parameters: { aggregation_strategy: "first" } });
    const spans = found.map(({ start, end, entity_group, score }) => ({ start, end, score, label: entity_group }));
    return [marked(inputs, spans), note(`Found ${found.length} in ${took}.`)];
  }
  return stack(labelled("Text", editor), row(button("Find entities", () => show(find), true)), place);
}
