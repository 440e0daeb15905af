// The playground's panels for a classifier.

import { bars, button, dataUrl, imageDrop, labelled, note, outcome, percent, row, stack, textarea } from "../../registry/playground/parts.js";

const classes = ({ labels }) =>
  bars(labels.map(({ label, probability }) => [label, probability, percent(probability)]));

export function imagePanel(client) {
  const { place, show } = outcome();
  const classify = (file) =>
    show(async () => {
      const [reply, took] = await client.ask("classify", { images: [await dataUrl(file)] });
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

export function zeroShotPanel(client) {
  const [editor, labels] = [textarea("A lovely, dry white wine.", 3), textarea("drinks, sport, politics", 1)];
  const { place, show } = outcome();
  async function classify() {
    const [ranked, took] = await client.task({ inputs: editor.value, parameters: { candidate_labels: labels.value } });
    return [bars(ranked.map(({ label, score }) => [label, score, percent(score)])), note(`Answered in ${took}.`)];
  }
  return stack(labelled("Text", editor), labelled("Labels, with commas between", labels), row(button("Classify", () => show(classify), true)), place);
}
