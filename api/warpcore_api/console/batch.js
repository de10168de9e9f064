// The progress and report of one enrollment, of a photo or of thousands.

import { detect, galleryPath, post } from "./api.js";
import { Outlet, busy, button, count, fill, h, problem } from "./dom.js";
import { pickFace } from "./photos.js";

const SEVERAL_FACES = "The photo shows several faces.";
const LISTED_FAILURES = 500;
const LISTED_PEOPLE = 30;

/** Dispatches an event named after a gallery when its faces have changed. */
export const changes = new EventTarget();

export class Batch {
  tally = { enrolled: 0, duplicates: 0, failed: 0 };
  detect = detect();
  #stop = new AbortController();
  signal = this.#stop.signal;
  #people = new Set();
  #notices = new Set();
  #state = h("span.badge", "Uploading");
  #bar = h("progress", { "aria-label": "Files done" });
  #summary = h("p.muted", { role: "status" });
  #added = h("p.added");
  #notes = h("div.stack");
  #failures = h("ul.failures");
  #action = button("Cancel", () => this.#act());

  constructor(gallery, title) {
    this.gallery = gallery;
    const header = h("header", h("h2", h("bdi", title)), this.#state, this.#action);
    const report = [this.#summary, this.#added, this.#notes, this.#failures];
    this.element = h("section.card.stack.batch", header, this.#bar, report);
  }

  #act() {
    if (this.#bar.isConnected) this.#stop.abort();
    else this.element.remove();
  }

  async run(work) {
    let state = "Finished";
    try {
      await work(this);
    } catch (error) {
      state = "Failed";
      if (!this.signal.aborted) this.element.append(problem(error));
    }
    this.#state.textContent = this.signal.aborted ? "Cancelled" : state;
    this.#action.textContent = "Dismiss";
    this.#bar.remove();
    this.#announce();
  }

  #announce() {
    const { enrolled, duplicates, failed } = this.tally;
    this.#summary.textContent = `${enrolled} enrolled, ${duplicates} already there, ${failed} failed`;
    const names = [...this.#people].slice(0, LISTED_PEOPLE).map((name, n) => [n > 0 && ", ", h("bdi", name)]);
    const more = this.#people.size - names.length;
    fill(this.#added, names.length > 0 && ["Added to ", names, more > 0 && ` and ${count(more, "other")}`]);
    if (!this.#bar.isConnected) changes.dispatchEvent(new Event(this.gallery));
  }

  advance(done, total) {
    Object.assign(this.#bar, { max: total || 1, value: done });
    this.#state.textContent = `${done} of ${total}`;
    this.#announce();
  }

  added(identity) {
    this.#people.add(identity);
  }

  /** Show a reason to check a name, once. */
  notice(text) {
    if (this.#notices.has(text) || this.#notices.size >= LISTED_PEOPLE) return;
    this.#notices.add(text);
    this.#notes.append(h("p", { role: "note" }, text));
  }

  async enroll(file, identity, box) {
    const fields = { image: file, identity, detect: this.detect, box };
    const { created, resembles } = await post(`${galleryPath(this.gallery)}/faces`, fields);
    this.tally[created ? "enrolled" : "duplicates"]++;
    if (created) this.added(identity);
    for (const other of resembles)
      this.notice(`${identity} resembles ${other.identity}. If they are one person, merge them.`);
  }

  /** List a failed file. If the file is at hand and shows several faces, offer to choose one. */
  fail({ path, file, identity }, { code, detail }) {
    const [row, status] = [h("li", h("bdi", path)), new Outlet()];
    const choose = async () => {
      const box = await pickFace(file, detail);
      if (!box) return;
      status.load(busy("Enrolling…"), async () => {
        await this.enroll(file, identity, box);
        this.tally.failed--;
        row.remove();
        this.#announce();
      });
    };
    if (code !== "several_faces") row.append(h("span", detail));
    else if (file) row.append(h("span", SEVERAL_FACES), button("Choose a face", choose), status.element);
    else row.append(h("span", `${SEVERAL_FACES} Add it by itself to choose one.`));
    if (this.#failures.childElementCount < LISTED_FAILURES) this.#failures.append(row);
    else this.#failures.dataset.more = `Only the first ${LISTED_FAILURES} failures are listed.`;
  }
}
