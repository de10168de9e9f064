// The view that compares two photos under several algorithms.

import { detect, get, post, readyCrops } from "./api.js";
import { boxField } from "./boxes.js";
import { Outlet, afterTyping, busy, button, empty, fill, h, heading, problem, reveal } from "./dom.js";
import { explain, glance } from "./explain.js";
import { optionsForm } from "./options.js";
import { pickFace } from "./photos.js";
import { nearMiss, verdictView } from "./scores.js";
import { photoSlot } from "./slot.js";

const BASELINES = ["rigid", "p2dw", "ctsdp"]; // no warping, warping by columns, and warping in two dimensions

export async function compareView(_, signal) {
  const offer = await get("v1/algorithms", {}, signal);
  const slots = ["First photo", "Second photo"].map((label) => {
    const slot = photoSlot(label, () => choose(slot, null));
    return slot;
  });
  let queue = Promise.resolve(); // one comparison at a time, so that the first result shows early

  /** Use one of a photo's `boxes`. It is shown, and a click on it offers them all again. */
  async function choose(slot, box, boxes) {
    slot.box = box && boxField(box);
    if (box) slot.mark([{ box, element: button(h("span", "Change"), () => pick(slot, boxes), "box") }]);
    const compared = runAll();
    if (!slots.every(({ file }) => file)) return;
    const first = columns.findIndex(({ card }) => !card.hidden);
    await Promise.all([compared[first], slot.shown]);
    const shown = columns[first]?.outlet.element;
    reveal(shown?.querySelector("small") ?? shown); // the verdict's last line, or all of a refusal
  }

  async function pick(slot, boxes) {
    const box = await pickFace(slot.file, boxes);
    if (box) choose(slot, box, boxes);
  }

  const runAll = () => columns.map(run);

  function run(column) {
    const { algorithm, toggle, options, outlet, card } = column;
    card.hidden = !toggle.checked;
    const [a, b] = slots;
    if (card.hidden || !a.file || !b.file) return outlet.show(empty("No result yet", "Add both photos."));
    const boxes = detect() && { box_a: a.box, box_b: b.box };
    const fields = { image_a: a.file, image_b: b.file, detect: detect(), ...boxes, ...options.values() };
    const again = button("Compare again", () => run(column));
    const cancel = button("Cancel", () => outlet.show(empty("Cancelled", again)));
    return outlet.load(busy("Waiting…", cancel), (task) => {
      queue = queue.then(() => {
        if (task.aborted) return null;
        fill(outlet.element, busy("Comparing…", cancel));
        return outcome(algorithm, fields, task).catch(refusal);
      });
      return queue;
    });
  }

  function refusal(error) {
    const slot = slots[error.message.startsWith("Second") ? 1 : 0];
    return [problem(error), error.boxes && button("Choose a face", () => pick(slot, error.boxes))];
  }

  const columns = offer.algorithms.map((algorithm) => {
    const { name, summary } = algorithm;
    const checked = name === offer.default || BASELINES.includes(name);
    const onchange = () => run(column);
    const [options, outlet] = [optionsForm(algorithm), new Outlet(signal)];
    const card = h(
      "section.card.column",
      { "aria-label": name },
      h("div", h("h2", name), h("small", summary)),
      outlet.element,
      h("div", { oninput: afterTyping(onchange) }, options.element),
    );
    const column = {
      algorithm,
      options,
      outlet,
      card,
      toggle: h("input", { type: "checkbox", checked, onchange }),
    };
    return column;
  });

  runAll();
  readyCrops.addEventListener("change", runAll, { signal });
  const chips = columns.map(({ algorithm, toggle }) =>
    h("label.chip", { title: algorithm.summary }, toggle, algorithm.name),
  );
  return [
    heading("Compare", "See whether two photos show the same person, and how each algorithm aligns them."),
    h(
      "div.pair",
      slots.map(({ element }) => element),
    ),
    h(
      "p.muted",
      `Believe ${offer.default}. The others come from the research papers, and miss most true pairs of everyday photos.`,
    ),
    h("div.row", { role: "group", "aria-label": "Algorithms" }, chips),
    h(
      "div.columns",
      columns.map(({ card }) => card),
    ),
  ];
}

async function outcome(algorithm, fields, signal) {
  const verdict = await post("v1/verify", fields, signal);
  return [
    verdictView(verdict),
    nearMiss(verdict),
    await glance(fields, signal),
    button("Explain", () => explain(algorithm.name, fields, verdict)),
  ];
}
