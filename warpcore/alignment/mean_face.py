"""Aligning a face by warping a learned mean face onto it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from warpcore.alignment import pose as poses
from warpcore.alignment.linear import principal_axes, scatter, whitening
from warpcore.alignment.pose import Points, Pose, lattice, project, sample, surface
from warpcore.features.filters import correlate
from warpcore.features.quantise import SCALE, quantise
from warpcore.features.sift import DEPTH, cells
from warpcore.imaging.face import Face
from warpcore.imaging.geometry import grey
from warpcore.kernels.distances import Grid
from warpcore.kernels.floats import Floats
from warpcore.warping.options import Options
from warpcore.warping.problem import Pair
from warpcore.warping.trees import align_stems, within_range

SIDE = 80
"""Of an aligned face, in pixels."""

_GRID, _BYTES = 32, 32
_EXTENT, _CENTRE = 3.0, 0.4j  # of the warped square on the head
_NODES = lattice(_GRID, _EXTENT, _CENTRE)
_NODE_SURFACE = surface(_NODES.ravel())
# Two pixels a node, moved so that the even ones lie on the nodes.
_VIEW_SURFACE = surface(lattice(2 * _GRID, _EXTENT, _CENTRE + (1 + 1j) * _EXTENT / (4 * _GRID)))
_ALIGNED = lattice(SIDE, 2.5, 0.3j)
_ALIGNED_SURFACE = surface(_ALIGNED)
_ALIGNED_IN_NODES = ((_ALIGNED - _CENTRE) * (_GRID / _EXTENT) + _GRID * (0.5 + 0.5j)).astype(np.complex64)
# Hair and background say little about where the face is.
_INNER = np.exp(-((_NODES.real / 0.8) ** 4) - ((_NODES.imag - 0.45) / 1.1) ** 4).ravel()

# Without a warp range, the mean face would squeeze itself into whatever a mask leaves uncovered.
_SUPPLE, _STIFF = (Options(penalty=penalty, context=1, warp_range=4) for penalty in (0.15, 0.25))
_DOUBT = 4.0  # a node's weight falls by e for each 1 / _DOUBT of local distance
_USUAL_DISTANCE = 0.8
_LANDMARK_PULL, _BOX_PULL = 5.0, 1.5  # in nodes: how firmly a refitted pose keeps its axes
_SMOOTHING = 4.0  # nodes; a rougher warp would also remove the shapes that tell people apart
_FLAT = 40.0  # total gradient under which a descriptor is mostly noise
_WINDOW, _UNPROJECTED = np.ones((1, 1, 4, 4), np.float32), np.eye(DEPTH, dtype=np.float32)


SHAPES = (DEPTH,), (DEPTH, _BYTES), (_GRID, _GRID, _BYTES)
"""Of the arrays in a `MeanFace`."""


class MeanFace(NamedTuple):
    """The mean descriptor at each node, in the directions that best tell the nodes apart."""

    centre: Floats  # [128]
    projection: Floats  # [128, 32]
    grid: Grid


class Aligned(NamedTuple):
    """A face seen from the front, in the mean face's shape."""

    image: Floats  # [SIDE, SIDE], grey levels
    inside: NDArray[np.bool_]  # [SIDE, SIDE]: where the photo reaches
    pose: Pose
    points: Points  # [SIDE, SIDE]: where each pixel came from
    distances: Floats  # [32, 32]: how unlike the mean face each node is, after the warp


class _Warp(NamedTuple):
    pose: Pose
    targets: NDArray[np.int32]  # for each node of the mean face, the index of its node in the view
    distances: Floats  # [_GRID, _GRID]: from each node to its target


def align(mean: MeanFace, face: Face) -> Aligned:
    """Turn a face to the front, and undo its coarse differences from the mean face."""
    pixels = grey(face.pixels).astype(np.float32)
    pose, targets, distances = _final_warp(mean, face, pixels)
    shifts = (_NODES.ravel()[targets] - _NODES.ravel()).reshape(_GRID, _GRID)
    weighted = np.dstack([shifts.real, shifts.imag, np.ones_like(distances)]) * _trust(distances)[..., None]
    x, y, weight = sample(cv2.GaussianBlur(weighted, (0, 0), _SMOOTHING), _ALIGNED_IN_NODES).transpose(
        2, 0, 1
    )
    return _seen(pixels, pose, surface(_ALIGNED + (x + 1j * y) / weight), distances)


def turn_to_front(mean: MeanFace, face: Face) -> Aligned:
    """Like `align`, with the same pose, but without the last warp: the face keeps its own shape."""
    pixels = grey(face.pixels).astype(np.float32)
    pose, warp, _ = _locate(mean, face, pixels)
    return _seen(pixels, pose, _ALIGNED_SURFACE, warp.distances)


def _seen(pixels: Floats, pose: Pose, head: Floats, distances: Floats) -> Aligned:
    points = project(pose, head)
    height, width = pixels.shape
    inside = (abs(points.real - width / 2) < width / 2) & (abs(points.imag - height / 2) < height / 2)
    return Aligned(sample(_smoothed(pixels, pose, 32), points), inside, pose, points, distances)


def learn_mean_face(faces: Sequence[Face]) -> MeanFace:
    """Average some faces, then repeatedly warp them onto their average."""
    images = [grey(face.pixels).astype(np.float32) for face in faces]
    guesses = [poses.first_guesses(face)[0] for face in faces]
    views = [_view(_smoothed(image, guess), guess) for image, guess in zip(images, guesses, strict=True)]
    mean = _average(np.array([_descriptors(view) for view in views]))
    for _ in range(3):
        warps = [_final_warp(mean, face, image) for face, image in zip(faces, images, strict=True)]
        described = (
            _descriptors(_view(_smoothed(image, warp.pose), warp.pose))[warp.targets]
            for image, warp in zip(images, warps, strict=True)
        )
        mean = _average(np.array(list(described)))
    return mean


def _average(described: Floats) -> MeanFace:
    """Return the symmetric mean of descriptors [face, node, 128]."""
    nodes = described.mean(axis=0)
    white = whitening(scatter(described[::3] - nodes), ridge=0.1)
    # A mirror reverses the columns of nodes and of cells, and reflects the orientations.
    mirrored = nodes.reshape(_GRID, _GRID, 8, 4, 4)[:, ::-1, (4 - np.arange(8)) % 8, :, ::-1]
    nodes = (nodes + mirrored.reshape(nodes.shape)) / 2
    centre = nodes.mean(axis=0)
    projection = white @ principal_axes(scatter((nodes - centre) @ white), _BYTES)[1]
    return MeanFace(centre, projection, _bytes((nodes - centre) @ projection))


def _final_warp(mean: MeanFace, face: Face, pixels: Floats) -> _Warp:
    pose, _, image = _locate(mean, face, pixels)
    return _warp(mean, image, pose, _STIFF)


def _locate(mean: MeanFace, face: Face, pixels: Floats) -> tuple[Pose, _Warp, Floats]:
    """Correct the pose by one warp, or by a few. Also return the last of those, and the image it read."""
    tries = []
    for guess in poses.first_guesses(face):
        image = _smoothed(pixels, guess)
        tries.append((_warp(mean, image, guess, _SUPPLE), image))
    warp, image = min(tries, key=lambda tried: float(_INNER @ tried[0].distances.ravel()))
    if face.guide and len(face.guide.landmarks) > 2:
        return _refitted(warp, _LANDMARK_PULL), warp, image
    for _ in range(2):
        warp = _warp(mean, image, _refitted(warp, _BOX_PULL), _SUPPLE)
    return _refitted(warp, _BOX_PULL), warp, image


def _warp(mean: MeanFace, image: Floats, pose: Pose, options: Options) -> _Warp:
    grid = _bytes(_descriptors(_view(image, pose), mean.projection) - mean.centre @ mean.projection)
    mapping = align_stems(pair := Pair(mean.grid, grid), options, within_range(pair, options))
    targets = (mapping[..., 1] * _GRID + mapping[..., 0]).ravel()
    steps = cv2.absdiff(mean.grid.reshape(-1, _BYTES), grid.reshape(-1, _BYTES)[targets])
    distances = steps.astype(np.float32) @ np.full(_BYTES, 1 / SCALE, np.float32)
    return _Warp(pose, targets, distances.reshape(_GRID, _GRID))


def _trust(distances: Floats) -> Floats:
    """Weigh nodes by how well they matched, so that covered ones follow their neighbours."""
    return np.asarray(np.exp(_DOUBT * (_USUAL_DISTANCE - cv2.blur(distances, (3, 3)))), np.float32)


def _refitted(warp: _Warp, pull: float) -> Pose:
    """Return the pose that best explains a warp, by weighted least squares."""
    seen = project(warp.pose, _NODE_SURFACE)[warp.targets]
    weighted = _NODE_SURFACE.T * (_INNER**2 * _trust(warp.distances).ravel())
    prior = np.diag([0, pull, pull, pull])
    fitted = np.linalg.solve(weighted @ _NODE_SURFACE + prior, weighted @ seen + prior @ warp.pose)
    return fitted.astype(np.complex64)


def _smoothed(pixels: Floats, pose: Pose, samples: float = 18) -> Floats:
    """Blur away what would alias at this many samples per eye distance."""
    step = min(poses.eye_distance(pose) / samples, 8)
    if step < 1.4:
        return pixels
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), 0.4 * (step * step - 1) ** 0.5), np.float32)


def _view(image: Floats, pose: Pose) -> Floats:
    return sample(image, project(pose, _VIEW_SURFACE))


def _descriptors(view: Floats, projection: Floats = _UNPROJECTED) -> Floats:
    """Return RootSIFT at every node, times a matrix: [node, value]."""
    squares = np.maximum(cells(view, 2)[:, ::2, ::2], 0)
    lengths = np.sqrt(correlate(squares.sum(axis=0, keepdims=True), _WINDOW) + np.float32(_FLAT))
    values: Floats = correlate(np.sqrt(squares), projection.T.reshape(-1, 8, 4, 4)) / lengths
    return values.reshape(len(values), -1).T  # not copied: NumPy is quicker along the nodes


def _bytes(reduced: Floats) -> Grid:
    lengths = np.abs(reduced).sum(axis=1, keepdims=True) + np.float32(1e-6)
    return quantise((reduced / lengths).reshape(_GRID, _GRID, _BYTES))
