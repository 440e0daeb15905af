// The playground's panel for an image encoder: how alike is each image to the earlier ones?

import { bars, dataUrl, imageDrop, note, outcome, stack } from "../../registry/playground/parts.js";

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const cosine = (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b)) || 0;

export function similarityPanel(client) {
  const { place, show } = outcome();
  const earlier = [];
  const compare = (file) =>
    show(async () => {
      const { choice } = client; // Two versions' vectors cannot be compared.
      const [[vector], took] = await client.task({ inputs: await dataUrl(file), parameters: { pool: true } });
      const others = earlier.filter((each) => each.choice === choice).map((each) => [each.name, cosine(vector, each.vector)]);
      earlier.push({ name: file.name, vector, choice });
      const ranked = others.sort((a, b) => b[1] - a[1]).map(([name, share]) => [name, share, share.toFixed(3)]);
      return [ranked.length ? bars(ranked) : note("Add another image to compare it with."), note(`${vector.length} dimensions, answered in ${took}.`)];
    });
  return stack(imageDrop(compare), place);
}
