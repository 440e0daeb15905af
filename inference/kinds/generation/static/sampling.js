// The chat's sampling settings. They are checked here, so that a mistake is named by its label.

import { element, labelled, problem, stack } from "../../registry/playground/parts.js";

const FIELDS = [
  { name: "temperature", label: "Temperature", min: 0, max: 2, step: 0.1 },
  { name: "top_p", label: "Top p", min: 0, max: 1, step: 0.05 },
  { name: "max_tokens", label: "Max tokens", min: 1, max: 2 ** 31, step: 1, value: 512 },
  { name: "seed", label: "Seed", min: 0, max: Number.MAX_SAFE_INTEGER, step: 1 },
];

/** A step is only what the arrows add, except that a step of 1 asks for a whole number. */
function mistake({ label, input, min, max, step }) {
  const { badInput, rangeUnderflow, rangeOverflow } = input.validity;
  const fractional = step === 1 && !Number.isInteger(Number(input.value));
  if (!(badInput || rangeUnderflow || rangeOverflow || fractional)) return "";
  if (step !== 1) return `${label} must be a number from ${min} to ${max}.`;
  return `${label} must be a whole number, ${rangeOverflow ? `at most ${max.toLocaleString("en")}` : `${min} or more`}.`;
}

/** `more` are other controls to show with the settings. */
export function samplingSettings(...more) {
  const fields = FIELDS.map(({ name, label, ...limits }) => {
    const input = element("input", { className: "vino-input", type: "number", placeholder: "default", ...limits });
    return { name, label, input, ...limits };
  });
  const mistakes = element("div", { className: "vino-outcome vino-panel" });
  const inputs = element("div", { className: "vino-fields" }, ...fields.map(({ label, input }) => labelled(label, input)));
  const place = element("details", {}, element("summary", {}, "Sampling"), stack(inputs, mistakes, ...more));

  /** Shows what `judge` says of each field, and returns the first field that it faults. */
  function mark(judge) {
    const faulty = fields.filter(judge);
    for (const field of fields) field.input.ariaInvalid = faulty.includes(field);
    mistakes.replaceChildren(...faulty.map((field) => problem({ message: judge(field) })));
    return faulty[0];
  }

  function reveal(field) {
    if (!field) return false;
    place.open = true;
    field.input.focus();
    mistakes.scrollIntoView({ block: "nearest" });
    return true;
  }

  inputs.oninput = () => mistakes.hasChildNodes() && mark(mistake);
  return {
    place,
    /** The request's fields, or null once their mistakes are shown. */
    read() {
      if (reveal(mark(mistake))) return null;
      const given = fields.filter(({ input }) => input.value !== "");
      return Object.fromEntries(given.map(({ name, input }) => [name, Number(input.value)]));
    },
    /** Shows the server's refusal at the field that it names, and says whether it named one. */
    blame: ({ param, message }) => reveal(mark(({ name, label }) => name === param && message.replace(`'${name}'`, label))),
  };
}
