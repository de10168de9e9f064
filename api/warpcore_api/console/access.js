// The view of the service's keys and its audit trail.

import { auditTrail } from "./audit.js";
import { button, h, heading } from "./dom.js";
import { keyList, newKey } from "./keys.js";
import { galleryIds, rights } from "./rights.js";

export async function accessView(_, signal) {
  const galleries = await galleryIds(signal);
  const [keys, trail] = [keyList(refresh, signal), auditTrail(galleries, signal)];

  function refresh() {
    keys.reload();
    trail.reload();
  }

  keys.load();
  return [
    heading(
      "Access",
      rights.name === "(local)"
        ? "Anyone on this computer may do everything. Set WARPCORE_API_KEY to make keys compulsory."
        : "Who may do what, and what they did.",
      button("New key", () => newKey(galleries).then(refresh), "primary"),
    ),
    h("section.card.stack", { "aria-label": "Keys" }, h("h2", "Keys"), keys.element),
    h("section.card.stack", { "aria-label": "Audit trail" }, trail.content),
  ];
}
