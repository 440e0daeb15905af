// The playground's panel for an object detector: it draws the boxes over the image.

import { bars, element, hue, imageDrop, note, outcome, percent, stack } from "../../registry/playground/parts.js";

export function detectionPanel(client) {
  const { place, show } = outcome();
  const image = element("img", { alt: "The image, with a box around each object" });
  const detect = (file) =>
    show(async () => {
      const [found, took] = await client.task(file);
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(file);
      await image.decode();
      const [across, down] = [image.naturalWidth / 100, image.naturalHeight / 100];
      const boxes = found.map(({ label, box: { xmin, ymin, xmax, ymax } }) => {
        const box = element("div", { className: "vino-box" }, element("span", {}, label));
        box.style.cssText = `--hue: ${hue(label)}; left: ${xmin / across}%; top: ${ymin / down}%; width: ${(xmax - xmin) / across}%; height: ${(ymax - ymin) / down}%`;
        return box;
      });
      const best = found.toSorted((a, b) => b.score - a.score).slice(0, 10);
      return [
        element("div", { className: "vino-picture" }, image, ...boxes),
        bars(best.map(({ label, score }) => [label, score, percent(score)])),
        note(`Found ${found.length} in ${took}.`),
      ];
    });
  return stack(imageDrop(detect, { preview: false }), place);
}
