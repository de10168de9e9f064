// Animating an alignment: the reference moves, pixel by pixel, to where the probe has the same detail.

import { h } from "./dom.js";

const SIDE = 256;
const MESH = 16; // canvas pixels between the lines that are drawn on the face
const DURATION_MS = 1800;

async function greyLevels(url) {
  const image = h("img", { src: url });
  await image.decode();
  const context = h("canvas", { width: SIDE, height: SIDE }).getContext("2d");
  context.imageSmoothingQuality = "high";
  context.filter = "grayscale(1)";
  context.drawImage(image, 0, 0, SIDE, SIDE);
  return context.getImageData(0, 0, SIDE, SIDE).data.filter((_, index) => index % 4 === 0);
}

const clamp = (value, last) => Math.min(Math.max(value, 0), last);

/** Each canvas pixel's displacement along one axis, interpolated from the mapping's square grid. */
function displacements(mapping, axis) {
  const last = mapping.length - 1;
  const cell = SIDE / mapping.length;
  const at = (row, column) => mapping[row][column][axis] - (axis ? row : column);
  return Float32Array.from({ length: SIDE * SIDE }, (_, index) => {
    const x = clamp(((index % SIDE) + 0.5) / cell - 0.5, last);
    const y = clamp((Math.floor(index / SIDE) + 0.5) / cell - 0.5, last);
    const [column, row] = [Math.min(Math.floor(x), last - 1), Math.min(Math.floor(y), last - 1)];
    const along = (r) => at(r, column) + (x - column) * (at(r, column + 1) - at(r, column));
    return cell * (along(row) + (y - row) * (along(row + 1) - along(row)));
  });
}

/** Returns `{canvas, slider, mesh, play}` for an image and a mapping into it. */
export async function morph(source, mapping, signal) {
  const grey = await greyLevels(source);
  const [dx, dy] = [0, 1].map((axis) => displacements(mapping, axis));
  const canvas = h("canvas.face", {
    width: SIDE,
    height: SIDE,
    role: "img",
    "aria-label": "The warped face",
  });
  const slider = h("input", {
    type: "range",
    min: 0,
    max: 100,
    value: 100,
    "aria-label": "Amount of warping",
  });
  const mesh = h("input", { type: "checkbox", role: "switch" });
  const frame = new ImageData(SIDE, SIDE);
  let animation;

  function paint() {
    const [amount, lined, { data }] = [slider.value / 100, mesh.checked, frame];
    for (let index = 0; index < SIDE * SIDE; index++) {
      const u = clamp(Math.round((index % SIDE) + amount * dx[index]), SIDE - 1);
      const v = clamp(Math.round(Math.floor(index / SIDE) + amount * dy[index]), SIDE - 1);
      const level = grey[v * SIDE + u];
      const onLine = lined && (u % MESH === MESH / 2 || v % MESH === MESH / 2);
      data[4 * index] = onLine ? level / 3 : level;
      data[4 * index + 1] = data[4 * index + 2] = onLine ? 160 + level / 3 : level;
      data[4 * index + 3] = 255;
    }
    canvas.getContext("2d").putImageData(frame, 0, 0);
  }

  function play() {
    let start;
    function step(now) {
      const time = Math.min((now - (start ??= now)) / DURATION_MS, 1);
      slider.value = 50 - 50 * Math.cos(Math.PI * time);
      paint();
      if (time < 1 && !signal.aborted) animation = requestAnimationFrame(step);
    }
    cancelAnimationFrame(animation);
    animation = requestAnimationFrame(step);
  }

  slider.addEventListener("input", () => {
    cancelAnimationFrame(animation);
    paint();
  });
  mesh.addEventListener("change", paint);
  paint();
  if (!matchMedia("(prefers-reduced-motion: reduce)").matches) play();
  return { canvas, slider, mesh, play };
}
