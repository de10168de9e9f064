"""Learn the small changes to SFace's weights that make it better on poor photos.

    pip install torch
    python -m tools.tune_sface $WARPCORE_BENCH_DATA/lfw_train

The changed network sees a degraded face, and has to give the embedding that the published network gives
for the clean one. Every fourth person is left out, for the calibration that `tools.fit_models` makes next.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from tools.fit_models import training_faces
from warpcore import Settings, downloads
from warpcore.alignment.model import shipped
from warpcore.alignment.view import view
from warpcore.recognisers.network.model import SFACE_CHANGES
from warpcore.recognisers.network.sface import Weights, attribute
from warpcore.recognisers.training.degradation import Eyes, degrade

RANK, STEPS, BATCH, PART, RATE = 16, 2400, 32, 8, 1e-3
CLEAN_SHARE = 0.2
OTHER_PHOTOS = 0.5  # the weight of a person's mean embedding in the target for each photo
RIVALS, SHARPNESS = 0.1, 16  # the weight and inverse temperature of the loss that keeps other people away
EYES = Eyes(56.4 + 52.1j, 34.5 + 0j)  # in a view


class Depthwise(torch.autograd.Function):
    """A fixed 3x3 convolution of each channel. PyTorch's own takes five times as long backwards."""

    @staticmethod
    def forward(context, x, weight, bias, stride):
        context.weight, context.stride, context.shape = weight, stride, x.shape
        return functional.conv2d(x, weight, bias, stride, 1, 1, len(weight))

    @staticmethod
    def backward(context, gradient):
        spread, flipped = gradient, context.weight.flip(2, 3)
        if context.stride > 1:
            spread = torch.empty(context.shape, dtype=gradient.dtype, memory_format=torch.channels_last)
            spread.zero_()[:, :, ::2, ::2] = gradient
        backwards = functional.conv2d(spread, flipped, None, 1, 1, 1, len(flipped))
        return backwards, None, gradient.sum((0, 2, 3)), None


class Prelu(torch.autograd.Function):
    """A PReLU with fixed slopes, in operations that are vectorised for 16-bit floats."""

    @staticmethod
    def forward(context, x, slopes):
        context.positive, context.slopes = x.relu(), slopes
        return torch.lerp(context.positive, x, slopes)

    @staticmethod
    def backward(context, gradient):
        passed = torch.ops.aten.threshold_backward(gradient, context.positive, 0)
        return passed.lerp_(gradient, context.slopes), None


class Layer(torch.nn.Module):
    """A convolution, its normalisation and its PReLU. The bias may change, and the weights by a low rank."""

    def __init__(self, conv, norm, prelu, weights):
        super().__init__()
        self.stride, self.padding = attribute(conv, "strides")[0], attribute(conv, "pads")[0]
        self.depthwise = attribute(conv, "group") > 1
        self.names = conv.input[1], norm.input[2]
        self.scale, self.bias = map(torch.tensor, weights.folded(norm))
        self.weight = torch.tensor(weights[conv.input[1]]) * self.scale[:, None, None, None]
        self.slopes = torch.tensor(weights[prelu.input[1]])[None].bfloat16()
        self.shift = torch.nn.Parameter(torch.zeros(len(self.bias)))
        if not self.depthwise:
            self.size = 8 * self.weight.flatten(1).square().mean(1, keepdim=True).sqrt()
            self.left = torch.nn.Parameter(torch.zeros(len(self.bias), RANK))
            self.right = torch.nn.Parameter(torch.randn(RANK, self.weight[0].numel()) / RANK**0.5)

    def forward(self, x):
        bias = (self.bias + self.shift).bfloat16()
        if self.depthwise:
            return Prelu.apply(Depthwise.apply(x, self.weight.bfloat16(), bias, self.stride), self.slopes)
        weight = self.weight + (self.size * self.left @ self.right).reshape(self.weight.shape)
        return Prelu.apply(
            functional.conv2d(x, weight.bfloat16(), bias, self.stride, self.padding), self.slopes
        )

    def changes(self):
        """Return what is added to the file's tensors, by their names: an array, or two factors."""
        changes = {self.names[1]: self.shift}
        if not self.depthwise:
            left = self.size * self.left / self.scale[:, None]
            changes |= {f"{self.names[0]}:left": left, f"{self.names[0]}:right": self.right}
        return {name: change.detach().half().numpy() for name, change in changes.items()}


class Student(torch.nn.Module):
    """SFace, from its ONNX file."""

    def __init__(self, content):
        super().__init__()
        weights = Weights(content)
        convs, norms, prelus, (dense,) = map(weights.nodes, ("Conv", "BatchNormalization", "PRelu", "Gemm"))
        self.layers = torch.nn.Sequential(
            *(Layer(*row, weights) for row in zip(convs, norms, prelus, strict=False))
        )
        (before, shift), (after, last) = (map(torch.tensor, weights.folded(norm)) for norm in norms[-2:])
        weight = torch.tensor(weights[dense.input[1]]).reshape(len(after), len(before), -1)
        self.bias = (torch.tensor(weights[dense.input[2]]) + weight.sum(2) @ shift) * after + last
        self.dense = (weight * before[:, None] * after[:, None, None]).transpose(1, 2).flatten(1).bfloat16()

    def forward(self, views):
        x = ((torch.tensor(np.array(views)).permute(0, 3, 1, 2) - 127.5) / 128).bfloat16()
        return (self.layers(x).permute(0, 2, 3, 1).flatten(1) @ self.dense.T).float() + self.bias

    @torch.no_grad()
    def embed(self, views):
        return torch.cat([self(views[at : at + PART]) for at in range(0, len(views), PART)])


def varied(view, random):
    """Mirror or degrade a view at random, and misalign it as much as the product does."""
    view = np.ascontiguousarray(view[:, ::-1] if random.random() < 0.5 else view)
    error = 0.5
    if random.random() > CLEAN_SHARE:
        # Lower numbers are the kinds that the calibration is fitted on.
        view, error = cv2.resize(degrade(view, EYES, int(random.integers(10**6, 2**31))), view.shape[:2]), 1
    matrix = cv2.getRotationMatrix2D(
        (56, 66), random.normal(0, 2 * error), np.exp(random.normal(0, 0.03 * error))
    )
    matrix[:, 2] += random.normal(0, 1.3 * error, 2)
    return cv2.warpAffine(view, matrix, view.shape[:2], borderMode=cv2.BORDER_REPLICATE)


def tune(content, views, people, watch=lambda step, student: None):
    """Return the changes to the network in a file, learned from views [face, 112, 112, 3] of some people."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    student, random, people = Student(content), np.random.default_rng(0), torch.tensor(people)
    targets = functional.normalize(student.embed(views) + student.embed(views[:, :, ::-1]))
    own = (people[:, None] == people).float()
    targets = functional.normalize(targets + OTHER_PHOTOS * own @ targets / own.sum(1, keepdim=True))
    centre = targets.mean(0)
    rivals = functional.normalize(targets - centre)
    chances = (own.sum(1).double() ** -0.5).numpy()  # so that people with many photos do not dominate
    optimiser = torch.optim.Adam(student.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, RATE, STEPS, pct_start=0.05, anneal_strategy="linear"
    )
    for step in range(STEPS):
        watch(step, student)
        for faces in random.choice(len(views), (BATCH // PART, PART), p=chances / chances.sum()):
            given = functional.normalize(student([varied(views[face], random) for face in faces]))
            logits = SHARPNESS * functional.normalize(given - centre) @ rivals.T
            logits = logits - 100 * (own[faces] - functional.one_hot(torch.tensor(faces), len(views)))
            contrast = functional.cross_entropy(logits, torch.tensor(faces))
            (RIVALS * contrast - (given * targets[faces]).sum(1).mean()).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    watch(STEPS, student)
    return {name: change for layer in student.layers for name, change in layer.changes().items()}


def main(folder):
    faces, people, held = training_faces(folder)
    views = [
        view(face, shipped().inspect(face, rough=True)[0].aligned.pose)
        for face, out in zip(faces, held, strict=True)
        if not out
    ]
    content = downloads.fetch(downloads.SFACE, Settings().model_dir).read_bytes()
    np.savez(SFACE_CHANGES, **tune(content, np.array(views), people[~held]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
