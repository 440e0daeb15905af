// The playground's panels for embedding and rerank models.

import { bars, button, element, labelled, lines, note, outcome, row, stack, textarea } from "../../registry/playground/parts.js";

const QUESTION = "What goes well with a dry white wine?";
const TEXTS = "Fish suits a dry white wine.\nThe cellar closes at six.\nTrains leave every hour.";

/** `score` gives a number for each text, and a line about the call. */
function rankingPanel(score) {
  const query = element("input", { className: "vino-input", value: QUESTION });
  const editor = textarea(TEXTS, 4);
  const { place, show } = outcome();
  async function rank() {
    const texts = lines(editor.value);
    if (!query.value.trim()) throw new Error("Enter a query.");
    if (!texts.length) throw new Error("Enter at least one text.");
    const [scores, remark] = await score(query.value, texts);
    const entries = texts.map((text, index) => [text, Math.max(0, scores[index]), scores[index].toFixed(3)]);
    return [bars(entries.sort((a, b) => b[2] - a[2])), note(remark)];
  }
  const send = button("Score", () => show(rank), true);
  return stack(labelled("Query", query), labelled("Texts, one on each line", editor), row(send), place);
}

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const cosine = (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)) || 0;

export const embeddingPanel = (client) =>
  rankingPanel(async (query, texts) => {
    const [reply, took] = await client.ask("embeddings", { input: [query, ...texts] });
    const [first, ...others] = reply.data.map(({ embedding }) => embedding);
    const remark = `Cosine similarity to the query, in ${first.length} dimensions. Answered in ${took}.`;
    return [others.map((other) => cosine(first, other)), remark];
  });

export const rerankPanel = (client) =>
  rankingPanel(async (query, documents) => {
    const [reply, took] = await client.ask("rerank", { query, documents });
    const inOrder = reply.results.sort((a, b) => a.index - b.index);
    return [inOrder.map((result) => result.relevance_score), `Relevance to the query. Answered in ${took}.`];
  });
