// Why two faces are alike: the warp in motion, and the service's picture of it.

import { post, send } from "./api.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, button, h } from "./dom.js";
import { download } from "./files.js";
import { morph } from "./morph.js";
import { display } from "./photos.js";
import { verdictView } from "./scores.js";

/** Fetch the alignment for the fields of an explain request, with `motion` if it can be animated. */
export async function align(fields, signal) {
  const alignment = await post("v1/explain", { ...fields, format: "json" }, signal);
  const { probe, reference, mapping } = alignment;
  const moving = fields.reverse ? "probe" : "reference";
  // With `reverse` and `halves`, the reply does not say which half the mapping starts from.
  const whole = mapping.length === mapping[0].length;
  const motion = whole && (await morph(fields.reverse ? probe : reference, mapping, signal));
  return { ...alignment, moving, motion };
}

export const captioned = (picture, caption) => h("figure", picture, h("figcaption", caption));

function player({ probe, reference, moving, motion }) {
  const still = (src, caption) => captioned(h("img.face", { src, alt: "" }), caption);
  return [
    h(
      "div.trio",
      still(probe, "Probe"),
      motion && captioned(motion.canvas, `Warped ${moving}`),
      still(reference, "Reference"),
    ),
    motion &&
      h(
        "div.row.player",
        button("Replay", motion.play),
        motion.slider,
        h("label.switch", motion.mesh, "Grid"),
      ),
  ];
}

async function picture(fields, signal) {
  const blob = await (await send("POST", "v1/explain", fields, signal)).blob();
  const alt = "Probe, warped reference, deformation grid, where the faces agree, and reference";
  const copies = [alt, "", ""].map((alt) => h("img", { alt })); // a narrow screen shows it in three rows
  await Promise.all(copies.map((image) => display(image, blob)));
  return [
    h("div.picture", copies),
    h(
      "div.row.end",
      button("Save picture", () => download(blob, "explanation.png")),
    ),
  ];
}

/** Show the `verdict` that a pair was given, and the alignment behind it. */
export function explain(title, fields, verdict) {
  return modal(
    title,
    (_, signal) => {
      const outlet = new Outlet(signal);
      outlet.load(busy("Warping…"), async () => {
        const alignment = await align(fields, signal);
        const below = new Outlet(signal);
        below.load(busy("Drawing the explanation…"), () => picture(fields, signal));
        return [player(alignment), below.element];
      });
      return [verdictView(verdict), outlet.element];
    },
    "wide",
  );
}
