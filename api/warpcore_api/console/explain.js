// Why two faces score as they do, in plain words and pictures.

import { post, send } from "./api.js";
import { modal } from "./dialogs.js";
import { Outlet, busy, button, h } from "./dom.js";
import { download } from "./files.js";
import { morph } from "./morph.js";
import { display } from "./photos.js";
import { verdictView } from "./scores.js";

const PAIR = ["First photo", "Second photo"];

const captioned = (picture, caption) => h("figure", picture, h("figcaption", caption));

const still = (src, caption) => captioned(h("img.face", { src, alt: "" }), caption);

const asData = (fields, signal) => post("v1/explain", { ...fields, format: "json" }, signal);

const asPicture = async (fields, signal) => (await send("POST", "v1/explain", fields, signal)).blob();

/** One face bending to fit the other, as `morph` gives it and with a `figure`. False if it cannot be shown. */
async function bending({ probe, reference, mapping }, { reverse }, names, signal) {
  // With `reverse` and `halves`, the reply does not say which half the mapping starts from.
  if (mapping.length !== mapping[0].length) return false;
  const motion = await morph(reverse ? probe : reference, mapping, signal);
  return { ...motion, figure: captioned(motion.canvas, `${names[reverse ? 0 : 1]}, bent to fit`) };
}

/** The one picture that a pair's score rests on. */
export async function glance(fields, signal) {
  const why = await asData(fields, signal);
  if (why.highlighted) return still(why.highlighted, "Yellow counts most");
  return (await bending(why, fields, PAIR, signal)).figure;
}

async function player(why, fields, names, signal) {
  const motion = await bending(why, fields, names, signal);
  return [
    h("div.trio", still(why.probe, names[0]), motion.figure, still(why.reference, names[1])),
    motion &&
      h(
        "div.row.player",
        button("Replay", motion.play),
        motion.slider,
        h("label.switch", motion.mesh, "Grid"),
      ),
  ];
}

/** For the default, whose score comes from the look of the face's parts. */
function byParts(why, fields, names, signal) {
  const [extra, saving] = [new Outlet(signal), new Outlet(signal)];
  const save = () =>
    saving.load(busy("Drawing…"), async (task) => download(await asPicture(fields, task), "explanation.png"));
  const ontoggle = ({ target }) =>
    target.open && extra.load(null, (task) => player(why, fields, names, task));
  return [
    h("p.lead", why.summary),
    h("div.duo", still(why.highlighted, names[0]), still(why.reference, names[1])),
    h(
      "p",
      "Yellow marks the parts that count most. Each part was covered in turn, and the more the score fell, the brighter its yellow.",
    ),
    h(
      "details",
      { ontoggle },
      h("summary", "How the two faces line up"),
      h("p.muted", "This shows how they differ in shape and pose. The score does not come from it."),
      extra.element,
    ),
    saving.element,
    h("div.row.end", button("Save picture", save)),
  ];
}

/** For the papers' algorithms, whose score comes from the warp itself. */
async function byWarp(why, fields, names, signal) {
  const below = new Outlet(signal);
  below.load(busy("Drawing the explanation…"), async () => {
    const blob = await asPicture(fields, signal);
    const alt =
      "One photo, the other bent to fit it, how far it was bent, where the two agree, and the other photo";
    const copies = [alt, "", ""].map((alt) => h("img", { alt })); // a narrow screen shows it in three rows
    await Promise.all(copies.map((image) => display(image, blob)));
    return [
      h("div.picture", copies),
      h(
        "p",
        "On the grid, yellow marks the parts that had to move furthest. On the map beside it, yellow marks where the two faces agree best.",
      ),
      h(
        "div.row.end",
        button("Save picture", () => download(blob, "explanation.png")),
      ),
    ];
  });
  return [
    h("p.lead", "The score rests on how well one face agrees with the other, once it is bent to fit."),
    await player(why, fields, names, signal),
    below.element,
  ];
}

/** Show the `verdict` that a pair was given, and what lies behind it. `names` are the two photos' captions. */
export function explain(title, fields, verdict, names = PAIR) {
  function build(_, signal) {
    const outlet = new Outlet(signal);
    outlet.load(busy("Working out why…"), async () => {
      const why = await asData(fields, signal);
      return (why.highlighted ? byParts : byWarp)(why, fields, names, signal);
    });
    return [verdictView(verdict), outlet.element];
  }
  return modal(title, build, fields.algorithm === "cascade" ? "medium" : "wide");
}
