// The playground's panels for a classifier.

import { bars, button, imageDrop, labelled, note, outcome, row, stack, textarea } from "../../registry/playground/parts.js";

const classes = ({ labels }) =>
  bars(labels.map(({ label, probability }) => [label, probability, `${(100 * probability).toFixed(1)}%`]));

export function imagePanel(client) {
  const { place, show } = outcome();
  const classify = (file) =>
    show(async () => {
      const image = await new Promise((resolve, reject) => {
        const reader = new FileReader();
        reader.onload = () => resolve(reader.result);
        reader.onerror = () => reject(reader.error);
        reader.readAsDataURL(file);
      });
      const [reply, took] = await client.ask("classify", { images: [image] });
      return [classes(reply.data[0]), note(`Answered in ${took}.`)];
    });
  return stack(imageDrop(classify), place);
}

export function sentencePanel(client) {
  const editor = textarea("A lovely, dry white wine.", 3);
  const { place, show } = outcome();
  async function classify() {
    if (!editor.value.trim()) throw new Error("Enter a text.");
    const [reply, took] = await client.ask("classify", { texts: [editor.value] });
    return [classes(reply.data[0]), note(`Answered in ${took}.`)];
  }
  return stack(labelled("Text", editor), row(button("Classify", () => show(classify), true)), place);
}
