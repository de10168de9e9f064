// The kiosk, which fills the screen and greets whoever steps up to the camera, and the form that starts it.

import { boxLayer } from "./boxes.js";
import { preview } from "./camera.js";
import { galleryChoice, keepInAddress, noGallery, strictness } from "./choices.js";
import { field, fill, form, h, heading, select } from "./dom.js";
import { rights } from "./rights.js";
import { watch } from "./watch.js";

const LINGER_MS = 700; // for which a message outlasts the face, which a blurred frame may lose
const LEVELS = {
  passive: ["Notice pictures", "Most prints and screens get no name. Nobody has to do anything."],
  challenge: [
    "Ask for head turns",
    "A person is named only after turning their head as prompted. Use this at a door.",
  ],
  off: ["No check", "A printed photo is greeted like the person."],
};
// The preview is mirrored, so the left of the picture as sent is the right of the screen, and the person's own right.
const PROMPTS = {
  front: { sign: "◎", title: "Look straight at the camera" },
  left: { sign: "→", title: "Turn your head to the right" },
  right: { sign: "←", title: "Turn your head to the left" },
};
const NOTICES = {
  too_small: { title: "Please come closer" },
  wait: { title: "Please wait", hint: "There were too many failed tries." },
};
const REFUSALS = {
  no_match: { title: "Not recognised", hint: "Face the camera, or ask for help." },
  not_live: { title: "That looks like a picture", hint: "Please show your own face." },
  failed: { title: "That did not work", hint: "Stay where you are to try again." },
};
const IDLE = { title: "Look at the camera", hint: "Nobody is in view." };

/** The largest face, which comes first. The one addressed `before` keeps its turn until another is clearly larger. */
const nearest = (faces, before) =>
  faces.find(({ visit, box }) => visit === before?.visit && box.width > 0.8 * faces[0].box.width) ?? faces[0];

/** What to say to a face. */
function message({ decision, identity, prompt, notice }, liveness) {
  const challenge = liveness === "challenge";
  if (prompt) return { kind: "prompt", ...PROMPTS[prompt] };
  if (decision === "pending") return (challenge && NOTICES[notice?.code]) || { title: "One moment…" };
  // Beside a greeting, a notice says why a picture would have gone unnoticed.
  if (decision === "match")
    return { kind: "match", title: ["Hello, ", h("bdi", identity)], hint: notice?.detail };
  return { kind: decision, ...REFUSALS[challenge && decision === "not_live" ? "failed" : decision] };
}

function kiosk(gallery, options, signal) {
  const [video, boxes] = [preview(), boxLayer()];
  const frame = h("div.photo", video, boxes.element);
  const banner = h("div.banner", { role: "status" });
  let said, lastSeen, addressed;

  function say({ kind = "idle", sign, title, hint }) {
    const content = h(
      "div",
      h("strong", sign && h("span.sign", { "aria-hidden": "true" }, sign), title),
      h("p", hint),
    );
    if (content.textContent === said) return; // or a screen reader would repeat it for each frame
    said = content.textContent;
    banner.dataset.kind = kind;
    fill(banner, content);
  }

  function show({ faces = [], width, height, trouble }) {
    const mark = ({ box, decision, identity }) => ({
      box: { ...box, x: width - box.x - box.width },
      element: h(
        `div.box.${decision}`,
        identity && faces.length > 1 && h("span", h("i", h("bdi", identity))),
      ),
    });
    boxes.place(faces.map(mark), width, height);
    if (trouble) say({ kind: "trouble", title: "Out of service", hint: trouble });
    else if (faces.length) say(message((addressed = nearest(faces, addressed)), options.liveness));
    else if (!(performance.now() - lastSeen < LINGER_MS)) say(IDLE);
    if (faces.length) lastSeen = performance.now();
  }

  // A browser gives the lock up whenever the page is hidden, and may refuse it.
  const stayAwake = () =>
    navigator.wakeLock?.request().then(
      (lock) => signal.addEventListener("abort", () => lock.release()),
      () => {},
    );
  document.addEventListener("visibilitychange", stayAwake, { signal });
  stayAwake();
  signal.addEventListener("abort", () => document.fullscreenElement && document.exitFullscreen());
  video.addEventListener("resize", () =>
    frame.style.setProperty("--ratio", video.videoWidth / video.videoHeight),
  );
  say({ title: "Starting…" });
  watch(gallery, options, video, show, signal);
  const leave = h("a.button.icon", { href: `#/kiosk/${gallery}`, "aria-label": "Leave the kiosk" }, "×");
  return h("section.kiosk", h("h1", { tabindex: -1 }, "Kiosk"), h("div.view", frame), banner, leave);
}

/** With `liveness` in its address the kiosk runs, so that a reload or a bookmark starts it again. */
export async function kioskView(asked, signal, query) {
  if (asked && query.has("liveness")) return kiosk(asked, Object.fromEntries(query), signal);
  const gallery = await galleryChoice(asked, signal);
  const title = heading(
    "Kiosk",
    "Turn this screen and its camera into a reception that greets people by name.",
  );
  if (!gallery) return [title, noGallery()];
  gallery.required = true;
  const camera = h("input", {
    maxlength: 64,
    placeholder: rights.name.startsWith("(") ? "browser" : rights.name,
  });
  const rate = strictness();
  const about = h("p.muted", LEVELS.passive[1]);
  const levels = Object.entries(LEVELS).map(([level, [label]]) => [level, label]);
  const liveness = select(levels, "passive", { oninput: () => fill(about, LEVELS[liveness.value][1]) });

  function start() {
    const options = { liveness: liveness.value, camera: camera.value.trim(), false_match_rate: rate.value };
    document.documentElement.requestFullscreen?.().catch(() => {}); // it fills the window in any case
    const given = new URLSearchParams(Object.entries(options).filter(([, value]) => value));
    location.hash = `#/kiosk/${encodeURIComponent(gallery.value)}?${given}`;
  }

  keepInAddress("kiosk", gallery, signal);
  return [
    title,
    form(
      "card.stack",
      start,
      h(
        "div.filters",
        field("Gallery", gallery),
        field("Name of this camera", camera),
        field("Strictness", rate),
        field("Pictures of people", liveness),
      ),
      about,
      h(
        "p.muted",
        "Each visit is logged. On a screen that others can touch, use a key that may only identify.",
      ),
      h("div.row.end", h("button.primary", "Start the kiosk")),
    ),
  ];
}
