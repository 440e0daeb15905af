// Reads the KServe request that was typed, and says in plain words what is wrong with its form.
// The server checks the values, and knows the model's inputs.

const isObject = (value) => value?.constructor === Object;
const isShape = (value) => Array.isArray(value) && value.every((length) => Number.isSafeInteger(length) && length >= 0);

function demand(holds, message) {
  if (!holds) throw new Error(message);
}

function parse(text) {
  // The server takes NaN and Infinity, which JSON lacks. Their stand-ins keep an error's position.
  const standIn = (found) => (found.startsWith('"') ? found : "0".padEnd(found.length));
  try {
    return JSON.parse(text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity/g, standIn));
  } catch (error) {
    throw new Error(`The request is not valid JSON. ${error.message}`);
  }
}

export function typedInputs(text) {
  const { inputs, outputs, id, parameters } = parse(text) ?? {};
  demand(Array.isArray(inputs), 'The request needs "inputs", a list in square brackets.');
  for (const [index, input] of inputs.entries()) {
    demand(typeof input?.name === "string", `Input ${index + 1} needs a "name", in quotes.`);
    demand(typeof input.datatype === "string", `Input '${input.name}' needs a "datatype", such as "FP32".`);
    demand(isShape(input.shape), `Input '${input.name}' needs a "shape", a list of whole numbers of 0 or more, such as [1, 4].`);
    demand(isObject(input.parameters ?? {}), `The "parameters" of input '${input.name}' go in curly brackets.`);
  }
  const named = Array.isArray(outputs ?? []) && (outputs ?? []).every((output) => typeof output?.name === "string");
  demand(named, '"outputs" must be a list like [{"name": "y"}].');
  demand(typeof (id ?? "") === "string", 'The "id" goes in quotes.');
  demand(isObject(parameters ?? {}), 'The "parameters" go in curly brackets.');
  return inputs;
}
