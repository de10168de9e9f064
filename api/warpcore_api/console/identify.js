// The view that ranks a gallery's identities for each face in a photo.

import { detect, galleryPath, get, readyCrops, startJob } from "./api.js";
import { boxField, outline } from "./boxes.js";
import { galleryChoice, keepInAddress, noGallery, strictness } from "./choices.js";
import {
  Outlet,
  afterTyping,
  busy,
  button,
  count,
  empty,
  field,
  fill,
  h,
  heading,
  nameLabel,
  reveal,
  select,
} from "./dom.js";
import { explain } from "./explain.js";
import { followOnBar, jobPath } from "./jobs.js";
import { optionsForm } from "./options.js";
import { may } from "./rights.js";
import { badge, figure, nearMiss, scoreBar, thresholdNote } from "./scores.js";
import { photoSlot } from "./slot.js";
import { thumbnail } from "./thumbnails.js";

const WAIT_SECONDS = 1; // after which a search becomes a job, which reports progress and can be cancelled

/** The `{id, settings}` of the job that this page was following when it was reloaded, if any. */
const interrupted = () => history.state?.job;

/** Follow a search's job, and return its result. Meanwhile `interrupted` finds it after a reload. */
async function followSearch(job, settings, progress, signal) {
  const note = (noted) => history.replaceState({ ...history.state, job: noted }, "");
  if (!signal.aborted) note({ id: job.id, settings });
  try {
    return (await followOnBar(job, progress, signal)).result;
  } finally {
    if (interrupted()?.id === job.id) note(null);
  }
}

/** The controls of a search, set as `given`, which is what `values()` returned earlier. */
function searchForm(offer, gallery, given = { options: { algorithm: offer.default }, rate: "", topK: 5 }) {
  const algorithm = select(
    offer.algorithms.map(({ name }) => name),
    given.options.algorithm,
  );
  const topK = h("input", { type: "number", min: 1, max: 100, value: given.topK });
  const rate = Object.assign(strictness(), { value: given.rate });
  const overruled = select(["Set by Threshold"], null, { disabled: true });
  const [strict, about] = [field("Strictness", rate), h("div.about")];
  let options;

  function showStrictness() {
    const [shown, other] = "threshold" in options.values() ? [overruled, rate] : [rate, overruled];
    if (strict.contains(other)) other.replaceWith(shown);
  }

  function showOptions(values) {
    const chosen = offer.algorithms[algorithm.selectedIndex];
    options = optionsForm(chosen, values);
    fill(about, h("p.muted", chosen.summary), options.element);
    showStrictness();
  }

  showOptions(given.options);
  algorithm.addEventListener("input", () => showOptions());
  about.addEventListener("input", showStrictness);
  const fields = h(
    "div.settings",
    field("Gallery", gallery),
    field("Algorithm", algorithm),
    field("Candidates", topK),
    strict,
  );
  return {
    element: h("div.card.toolbar", fields, about),
    values: () => ({ options: options.values(), rate: rate.value, topK: topK.value }),
  };
}

export async function identifyView(asked, signal) {
  const [gallery, offer] = await Promise.all([
    galleryChoice(asked, signal),
    get("v1/algorithms", {}, signal),
  ]);
  const title = heading(
    "Identify",
    `Find who is in a photo${may("read") ? ", then choose a candidate to see why." : "."}`,
  );
  if (!gallery) return [title, noGallery()];
  const earlier = interrupted();
  const controls = searchForm(offer, gallery, earlier?.settings);
  const results = new Outlet(signal);
  const probe = photoSlot("Photo", runInSight);

  /** Show what `find(followJob)` finds. `why` explains a candidate, if the probe is at hand. */
  function show(find, why) {
    const [id, settings] = [gallery.value, controls.values()];
    const progress = h("progress", { "aria-label": "Faces compared" });
    const cancel = button("Cancel", () =>
      results.show(h("div.card", empty("Search cancelled", probe.file && button("Search again", run)))),
    );
    return results.load(h("div.card", busy("Searching…", progress, cancel)), async (task) => {
      const found = await find((job) => followSearch(job, settings, progress, task));
      task.throwIfAborted();
      found.results.sort((a, b) => a.box.x - b.box.x); // so that the numbers read from left to right
      probe.mark?.(found.results.map(outline));
      return [
        !probe.file &&
          h("p.muted", "This search outlasted a reload. Choose its photo again to see the reasons."),
        found.results.map((result, index) => ranking(id, result, index, why, task)),
        summary(found.stats),
      ];
    });
  }

  async function run() {
    if (!probe.file)
      return results.show(h("div.card", empty("No photo yet", "The closest people appear here.")));
    const [id, { options, rate, topK }] = [gallery.value, controls.values()];
    const source = { image: probe.file, detect: detect(), ...options };
    const fields = { ...source, false_match_rate: "threshold" in options ? null : rate, top_k: topK };
    function why(result, candidate) {
      // The pair is held to this search's threshold, which is above that of a lone comparison.
      const pair = {
        gallery: id,
        face_id: candidate.face_id,
        box: source.detect ? boxField(result.box) : null,
        threshold: result.threshold,
      };
      explain(candidate.identity, { ...source, ...pair }, verdictOn(result, candidate), [
        "Your photo",
        "Enrolled photo",
      ]);
    }
    probe.mark([]);
    await show((followJob) => search(id, fields, followJob), may("read") && why);
  }

  /** On a phone the results lie below the photo. */
  async function runInSight() {
    for (const step of [probe.shown, run()]) {
      await step;
      reveal(results.element.firstElementChild);
    }
  }

  if (earlier) show(async (followJob) => followJob(await get(jobPath(earlier))));
  else run();
  keepInAddress("identify", gallery, signal);
  readyCrops.addEventListener("change", run, { signal });
  controls.element.addEventListener("input", afterTyping(run));
  return [title, controls.element, h("div.split", probe.element, results.element)];
}

async function search(gallery, fields, followJob) {
  // The request itself is never aborted: its reply names the job that has to be cancelled.
  const reply = await startJob(`${galleryPath(gallery)}/identify`, { ...fields, wait: WAIT_SECONDS });
  return reply.results ? reply : followJob(reply);
}

/** What a search's decision says of one candidate. It names one person at most, whatever the others score. */
function verdictOn({ decision, match, reason, threshold }, { identity, score, energy }) {
  const passedOver = match !== null && match !== identity;
  return passedOver
    ? { decision: "no_match", reason: { detail: `${match} is a closer match.` }, score, energy, threshold }
    : { decision, reason, score, energy, threshold };
}

function ranking(gallery, result, index, why, signal) {
  const { decision, match, reason, threshold, candidates } = result;
  const row = (candidate) =>
    button(
      [
        thumbnail(gallery, candidate.face_id, signal),
        h("span.who", nameLabel(candidate.identity), scoreBar(verdictOn(result, candidate))),
        h(
          "span.numbers",
          h("strong", figure(candidate.score)),
          candidate.energy !== null && h("small", `energy ${figure(candidate.energy)}`),
        ),
      ],
      () => why && why(result, candidate),
      "candidate",
      { "aria-disabled": !why && "true" },
    );
  return h(
    "section.card.result",
    h("header", h("h2", `Face ${index + 1}`, match && [": ", h("bdi", match)]), badge(decision)),
    candidates.length
      ? [
          h(
            "ol",
            candidates.map((candidate) => h("li", row(candidate))),
          ),
          h("small", reason?.detail ?? thresholdNote(threshold)),
          nearMiss(verdictOn(result, candidates[0])),
        ]
      : empty("This gallery is empty", h("a", { href: `#/galleries/${gallery}` }, "Add people to it")),
  );
}

const summary = ({ faces, warped, pruned, elapsed_ms }) =>
  h(
    "small",
    { role: "status" },
    `Searched ${count(faces, "face")} in ${Math.round(elapsed_ms)} ms`,
    warped > 0 && `: ${warped} warped, ${pruned} pruned`,
    ".",
  );
