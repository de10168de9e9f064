// Forms for an algorithm's options, built from the JSON Schemas of /v1/algorithms.

import { field, h } from "./dom.js";
import { label } from "./wording.js";

const THRESHOLD = { type: "number", minimum: 0, maximum: 1, description: "The least score that matches." };

function control(name, schema) {
  const rules = { ...schema.anyOf?.[0], ...schema };
  const choices = rules.type === "boolean" ? [false, true] : rules.enum;
  const word = (value) => ({ true: "yes", false: "no" })[value] ?? value;
  const common = { name, title: rules.description };
  if (choices) {
    const option = (choice) =>
      h(
        "option",
        { value: choice === rules.default ? "" : String(choice), selected: choice === rules.default },
        word(choice),
      );
    return h("select", common, choices.map(option));
  }
  return h("input", {
    ...common,
    type: "number",
    min: rules.minimum ?? rules.exclusiveMinimum,
    max: rules.maximum,
    step: rules.type === "integer" ? 1 : "any",
    placeholder: rules.default ?? "off",
  });
}

/** Returns `{element, values}`. `values()` has the request's fields, without those left at their default. */
export function optionsForm(algorithm, given = {}) {
  const schemas = { ...algorithm.options, threshold: THRESHOLD };
  const controls = Object.entries(schemas).map(([name, schema]) => control(name, schema));
  for (const input of controls) input.value = given[input.name] ?? "";
  const fields = h(
    "div.options",
    controls.map((input) => field(label(input.name), input)),
  );
  const changed = () => controls.filter(({ value }) => value).map(({ name, value }) => [name, value]);
  return {
    element: h("details", { open: changed().length > 0 }, h("summary", "Options"), fields),
    values: () => ({ algorithm: algorithm.name, ...Object.fromEntries(changed()) }),
  };
}
