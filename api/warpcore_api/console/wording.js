// The service's refusals, without the terms and advice that are meant for programs.

export const GALLERY_NAME =
  "up to 64 letters, digits, dots, hyphens or underscores, and starts with a letter or digit";

const BY_CODE = {
  unauthorized: "This service needs a key.",
  unknown_gallery: "There is no such gallery. It may have been deleted.",
  unknown_identity: "That person is no longer in the gallery.",
  unknown_face: "That face is no longer in the gallery.",
  unknown_job: "That was too long ago, and the service has forgotten it. Start again.",
  unknown_visitor: "That visitor has been enrolled or dismissed, or has expired.",
  metadata_changed: "Someone else changed these details just now. Save again to keep the changes of both.",
  unclear_layout: "It is not clear whom this shows. Send it again, and choose a layout.",
  invalid_identity: "A name must not be empty, or hold tabs or line breaks.",
  empty_archive: "There are no photos among these files.",
  deadline_exceeded: "That took too long. Try cheaper options, or the algorithm cascade.",
};
const PHRASES = [
  [/ Choose one with a box .*/, ""],
  ["For a ready crop, turn detection off.", "If the image is only a face, switch on Ready crops."],
  [/^name: string should match pattern.*/s, "A key's name must not be empty, or begin with a bracket."],
  [/^galleries\.\d+: .*/s, `A gallery's name has ${GALLERY_NAME}.`],
  [/^expires: (must|input should)/, "The expiry must"],
  [/^name: string/, "The name"],
  [/\bThe metadata\b/, "The text of the details"],
  [/^This needs a key with the scope/, "This needs a key that may"],
  [/^(First|Second) image: The image/, "$1 photo"],
  [/^(First|Second) image/, "$1 photo"],
  [/^The identity/, "The name"],
  [/\btop_k\b/, "Candidates"],
  [/(\w+): input should/g, (_, name) => `${label(name)} should`],
  [/`/g, ""],
];

/** The name of an option, as the forms show it. */
export const label = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** The sentences to show for a problem document or a job's failure. */
export const worded = ({ code, detail }) =>
  BY_CODE[code] ?? (detail && PHRASES.reduce((text, phrase) => text.replace(...phrase), detail));
