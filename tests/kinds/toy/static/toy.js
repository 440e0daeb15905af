import { button, note, outcome, stack } from "../../registry/playground/parts.js";

export function toyPanel(client, { width }) {
  const { place, show } = outcome();
  async function play() {
    const input = { name: "x", datatype: "FP32", shape: [1, width], data: Array(width).fill(0) };
    const [reply] = await client.infer(JSON.stringify({ inputs: [input] }));
    return [note(`The toy says ${reply.outputs[0].data.join(" ")}`)];
  }
  return stack(button("Play", () => show(play)), place);
}
