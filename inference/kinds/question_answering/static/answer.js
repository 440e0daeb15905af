// The playground's panel for a question answering model.

import { button, labelled, marked, note, outcome, row, stack, textarea } from "../../registry/playground/parts.js";

export function answerPanel(client, example) {
  const [question, context] = [textarea(example.question, 1), textarea(example.context, 5)];
  const { place, show } = outcome();
  async function answer() {
    const inputs = { question: question.value, context: context.value };
    const [found, took] = await client.task({ inputs });
    return [marked(inputs.context, [{ ...found, label: "Answer" }]), note(`Answered "${found.answer}" in ${took}.`)];
  }
  return stack(labelled("Question", question), labelled("Context", context), row(button("Find the answer", () => show(answer), true)), place);
}
