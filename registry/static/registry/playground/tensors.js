// A KServe request, prefilled from the signature.

import { bars, button, element, imageDrop, labelled, note, outcome, row, stack, textarea } from "./parts.js";
import { typedInputs } from "./request.js";

const LISTED_VALUES = 64; // More than these are written as a word, and filled in when sent.
const SHOWN_VALUES = 200;
const size = (shape) => shape.reduce((product, length) => product * length, 1);
const sample = (datatype) => ({ BYTES: "text", BOOL: true })[datatype] ?? 1;

/** The axes of a batch of images, if that is what the shape looks like. */
function imageLayout({ shape, datatype }) {
  if (shape.length !== 4 || !/^(FP|BF|UINT8)/.test(datatype)) return null;
  const [, a, b, c] = shape;
  if ([1, 3].includes(a) && Math.min(b, c) >= 8) return { planar: true, channels: a, height: b, width: c };
  if ([1, 3].includes(c) && Math.min(a, b) >= 8) return { planar: false, channels: c, height: a, width: b };
  return null;
}

function pixels(picture, input, scale) {
  const layout = imageLayout(input);
  if (!layout) throw new Error(`The shape of '${input.name}' is not that of an image.`);
  const { planar, channels, height, width } = layout;
  const canvas = element("canvas", { width, height }).getContext("2d");
  canvas.drawImage(picture, 0, 0, width, height);
  const rgba = canvas.getImageData(0, 0, width, height).data;
  const area = width * height;
  return Array.from({ length: size(input.shape) }, (_, index) => {
    const place = index % (area * channels);
    const [pixel, channel] = planar ? [place % area, Math.floor(place / area)] : [Math.floor(place / channels), place % channels];
    const [red, green, blue] = rgba.subarray(4 * pixel);
    const value = channels === 1 ? Math.round(0.299 * red + 0.587 * green + 0.114 * blue) : rgba[4 * pixel + channel];
    return Number((value * scale).toFixed(4));
  });
}

function describe({ name, datatype, shape, data }) {
  const rest = data.length > SHOWN_VALUES ? `, … and ${(data.length - SHOWN_VALUES).toLocaleString()} more` : "";
  const values = data.slice(0, SHOWN_VALUES).join(", ");
  return element("pre", { className: "vino-code" }, `${name} ${datatype} [${shape.join(", ")}]\n${values}${rest}`);
}

/** The top classes of the first row. Scores that do not add up to 1 are treated as logits. */
function topClasses(labels, outputs) {
  const scores = outputs.find(({ shape }) => shape.at(-1) === labels.length)?.data.slice(0, labels.length);
  if (!scores?.length) return [];
  const sum = (values) => values.reduce((total, value) => total + value);
  const most = scores.reduce((a, b) => Math.max(a, b));
  const areProbabilities = scores.every((score) => score >= 0) && Math.abs(sum(scores) - 1) < 0.01;
  const weights = areProbabilities ? scores : scores.map((score) => Math.exp(score - most));
  const total = sum(weights);
  const best = labels.map((label, index) => [label, weights[index] / total || 0]).sort((a, b) => b[1] - a[1]);
  return [bars(best.slice(0, 5).map(([label, share]) => [label, share, `${(100 * share).toFixed(1)}%`]))];
}

export function tensorPanel(client, { inputs, labels }) {
  const filled = inputs.map((input) => {
    const count = size(input.shape);
    return { ...input, data: count > LISTED_VALUES ? "ones" : Array(count).fill(sample(input.datatype)) };
  });
  const write = (list) => `{"inputs": [\n${list.map((input) => `  ${JSON.stringify(input)}`).join(",\n")}\n]}`;
  const editor = textarea(write(filled), Math.min(12, 3 + 2 * inputs.length), { spellcheck: false });
  editor.classList.add("vino-mono");
  const { place, show } = outcome();
  const target = inputs.find(imageLayout);
  const ranges = target?.datatype === "UINT8" ? [255] : [1, 255];
  const range = element("select", { className: "vino-input" }, ...ranges.map((top) => new Option(`0 to ${top}`, top)));
  let picture = null;

  // The rest of the text is sent as it was typed, so that the server validates it.
  function body() {
    const words = /"data"\s*:\s*"(ones|image)"/g;
    const waiting = typedInputs(editor.value).filter(({ data }) => ["ones", "image"].includes(data));
    return editor.value.replace(words, (_, word) => {
      const input = waiting.shift();
      if (size(input.shape) > 20e6) throw new Error(`'${input.name}' is too large for the playground.`);
      if (word === "image" && !picture) throw new Error("Choose an image first.");
      const data = word === "image" ? pixels(picture, input, range.value / 255) : Array(size(input.shape)).fill(sample(input.datatype));
      return `"data":${JSON.stringify(data)}`;
    });
  }

  async function send() {
    const [reply, took] = await client.infer(body());
    const ending = note(`Version ${reply.model_version} answered in ${took}.`);
    return [...topClasses(labels, reply.outputs), ...reply.outputs.map(describe), ending];
  }

  const take = (file) =>
    show(async () => {
      picture = await createImageBitmap(file).catch(() => {
        throw new Error(`${file.name} is not an image that this browser can read.`);
      });
      const typed = typedInputs(editor.value);
      editor.value = write(typed.map((input) => (input.name === target.name ? { ...input, data: "image" } : input)));
      return send();
    });

  return stack(
    target && imageDrop(take),
    target && labelled("Pixel values", range),
    labelled("Request", editor),
    filled.some(({ data }) => data === "ones") && note('"ones" and "image" are filled in as the request is sent.'),
    row(button("Send", () => show(send), true)),
    place,
  );
}
