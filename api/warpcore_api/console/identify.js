// The view that ranks a gallery's identities for each face in a photo.

import { detect, galleryPath, get, post, readyCrops } from "./api.js";
import { galleryChoice, select, strictness } from "./choices.js";
import { Outlet, afterTyping, busy, button, count, empty, field, fill, h, heading, reveal } from "./dom.js";
import { explain } from "./explain.js";
import { followOnPage, interrupted, jobPath } from "./jobs.js";
import { live } from "./live.js";
import { optionsForm } from "./options.js";
import { boxField, thumbnail } from "./photos.js";
import { may } from "./rights.js";
import { badge, figure, nearMiss, scoreBar, thresholdNote } from "./scores.js";
import { photoSlot } from "./slot.js";

const WAIT_SECONDS = 1; // after which a search becomes a job, which reports progress and can be cancelled

export async function identifyView(asked, signal) {
  const subtitle = may("read") ? ", then choose a candidate to see why." : ".";
  const [gallery, offer] = await Promise.all([
    galleryChoice(asked, signal),
    get("v1/algorithms", {}, signal),
  ]);
  const title = (...actions) => heading("Identify", `Find who is in a photo${subtitle}`, ...actions);
  if (!gallery) {
    const create = h("a", { href: "#/galleries" }, "Create a gallery");
    return [title(), h("div.card", empty("There is no gallery to search", create))];
  }
  const rate = strictness();
  const algorithm = select(
    offer.algorithms.map(({ name }) => name),
    offer.default,
  );
  const topK = h("input", { type: "number", min: 1, max: 100, value: 5 });
  const about = h("div.about");
  const results = new Outlet(signal, h("div.card", empty("No probe yet", "Ranked candidates appear here.")));
  const probe = photoSlot("Probe", runInSight);
  const controls = [algorithm, topK, rate];
  let options;

  const current = () => offer.algorithms[algorithm.selectedIndex];

  function showOptions() {
    options = optionsForm(current());
    fill(about, h("p.muted", current().summary), options.element);
  }

  function searchOptions() {
    const choice = options.values();
    return "threshold" in choice ? choice : { ...choice, false_match_rate: rate.value };
  }

  /** Show what `find(followJob)` finds. `why` explains a candidate, if the probe is at hand. */
  function show(find, why) {
    const [id, settings] = [gallery.value, controls.map(({ value }) => value)];
    const progress = h("progress", { "aria-label": "Faces compared" });
    const cancel = button("Cancel", () =>
      results.show(h("div.card", empty("Search cancelled", probe.file && button("Search again", run)))),
    );
    return results.load(h("div.card", busy("Searching…", progress, cancel)), async (task) => {
      const found = await find(async (job) => (await followOnPage(job, settings, progress, task)).result);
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
    if (!probe.file) return;
    const source = { image: probe.file, detect: detect() };
    const [id, choice] = [gallery.value, options.values()];
    const fields = { ...source, ...searchOptions(), top_k: topK.value };
    function why({ box, threshold }, { identity, face_id, score, energy }) {
      const pair = { ...source, ...choice, gallery: id, face_id, box: source.detect ? boxField(box) : null };
      const decision = threshold === null ? "uncalibrated" : score >= threshold ? "match" : "no_match";
      // The pair is held to this search's threshold, which is above that of a lone comparison.
      explain(identity, { ...pair, threshold }, { decision, score, energy, threshold });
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

  function resume(job) {
    controls.forEach((control, n) => (control.value = job.settings[n]));
    show(async (followJob) => followJob(await get(jobPath(job))));
  }

  const address = () =>
    history.replaceState(history.state, "", `#/identify/${encodeURIComponent(gallery.value)}`);
  if (interrupted()) resume(interrupted());
  showOptions();
  algorithm.addEventListener("input", showOptions);
  if (!signal.aborted) address();
  gallery.addEventListener("input", address);
  readyCrops.addEventListener("change", run, { signal });
  const fields = h(
    "div.settings",
    field("Gallery", gallery),
    field("Algorithm", algorithm),
    field("Candidates", topK),
    field("Strictness", rate),
  );
  return [
    title(button("Live", () => live(gallery.value, searchOptions(), outline))),
    h("div.card.toolbar", { oninput: afterTyping(run) }, fields, about),
    h("div.split", probe.element, results.element),
  ];
}

async function search(gallery, fields, followJob) {
  // The request itself is never aborted: its reply names the job that has to be cancelled.
  const reply = await post(`${galleryPath(gallery)}/identify`, { ...fields, wait: WAIT_SECONDS });
  return reply.results ? reply : followJob(reply);
}

function outline({ box, decision, match }, index) {
  return {
    box,
    element: h(`div.box.${decision}`, h("span", `${index + 1}`, match && [" · ", h("bdi", match)])),
  };
}

function ranking(gallery, result, index, why, signal) {
  const { decision, match, reason, threshold, candidates } = result;
  const row = (candidate) =>
    button(
      [
        thumbnail(gallery, candidate.face_id, signal),
        h("span.who", h("bdi.name", candidate.identity), scoreBar(candidate.score, threshold)),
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
          nearMiss(candidates[0].score, threshold),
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
    ". Nothing checks liveness.",
  );
