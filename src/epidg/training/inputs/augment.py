"""`train.augment`: changes made to training images, a batch at a time, on the device.

Images are N x 3 x H x W in [0, 1]. Each image gets its own draw, except from the random filters.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field, PlainSerializer, PlainValidator
from torch import Tensor
from torch.nn import functional

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.networks.random_filters import pro_rand_conv, rand_conv
from epidg.sending import like
from epidg.settings import Settings, keyword

_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


Share = Annotated[float, Field(ge=0, le=1)]


class Augmentation(Settings):
    """A random change to a batch of images, with its parameters.

    In a study it is written as `name`, or as `name: {parameters}`.
    """

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Return the changed images. `x` is N x 3 x H x W, with values in [0, 1]."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        """The name that a study calls this augmentation by, such as "flip"."""
        return next(name for name, kind in AUGMENTATIONS.items() if kind is type(self))

    def as_written(self) -> str | Json:
        """Return it as a study writes it: its name, or `{name: parameters}` if any are changed."""
        changed = self.changed()
        return {self.name: changed} if changed else self.name

    def __str__(self) -> str:
        """Return its name and its changed parameters, such as "jitter (hue 0)"."""
        changed = ", ".join(f"{key} {value:g}" for key, value in self.changed().items())
        return f"{self.name} ({changed})" if changed else self.name


def augmented(images: Tensor, augmentations: Sequence[Augmentation], random: Generator) -> Tensor:
    """Apply the augmentations in order to images that are N x H x W x 3, from 0 to 255.

    The result has the same layout and range, as floats.
    """
    x = images.permute(0, 3, 1, 2) / 255
    for augmentation in augmentations:
        x = augmentation(x, random)
    return (255 * x).permute(0, 2, 3, 1).contiguous()


class Flip(Augmentation):
    chance: Share = 0.5  # The share of images that are mirrored from left to right.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Mirror each image from left to right, with probability `chance`."""
        return _sometimes(self.chance, x.flip(3), x, random)


class Crop(Augmentation):
    # The black margin, as a share of the side, from which the old size is cut out again.
    padding: Share = 0.125

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Shift each image at random, as if it were padded with black and cropped again."""
        size = np.array(x.shape[:1:-1])
        margin = (self.padding * size).astype(int)
        shifts = random.integers(-margin, margin + 1, (len(x), 2))
        return _resampled(x, np.tile(np.eye(2), (len(x), 1, 1)), 2 * shifts / size, "zeros")


class ResizedCrop(Augmentation):
    least_area: float = Field(0.7, gt=0, le=1)  # The smallest share of the image that is kept.
    ratio: float = Field(4 / 3, ge=1)  # The greatest ratio of the crop's two sides.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Cut a random rectangle out of each image, and stretch it to the image's size."""
        area = random.uniform(self.least_area, 1, (len(x), 1))
        ratio = self.ratio ** random.uniform(-1, 1, (len(x), 1))
        sides = np.sqrt(area * ratio ** np.array([1, -1])).clip(max=1)
        centres = (1 - sides) * random.uniform(-1, 1, sides.shape)
        return _resampled(x, sides[:, :, None] * np.eye(2), centres, "border")


class Affine(Augmentation):
    degrees: float = Field(15, ge=0, le=180)  # The greatest turn, either way.
    scale: float = Field(1.3, ge=1)  # The greatest factor by which each side grows or shrinks.
    shift: Share = 0.05  # The greatest shift, as a share of the side.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Rotate, stretch and shift each image at random."""
        turns = _rotation_matrices(np.radians(random.uniform(-self.degrees, self.degrees, len(x))))
        scales = self.scale ** random.uniform(-1, 1, (len(x), 1, 2))
        shifts = random.uniform(-2 * self.shift, 2 * self.shift, (len(x), 2))
        return _resampled(x, turns * scales, shifts, "border")


class Jitter(Augmentation):
    """Random changes of brightness, contrast, saturation and hue, in this order."""

    brightness: Share = 0.3  # The greatest relative change of the brightness.
    contrast: Share = 0.3  # The greatest relative change of the contrast.
    saturation: Share = 0.3  # The greatest relative change of the saturation.
    hue: float = Field(0.3, ge=0, le=0.5)  # The greatest turn of the hue, as a share of the circle.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Change each image's brightness, contrast, saturation and hue at random."""
        most = np.array([self.brightness, self.contrast, self.saturation]).reshape(3, 1, 1, 1, 1)
        factors = random.uniform(1 - most, 1 + most, (3, len(x), 1, 1, 1))
        brightness, contrast, saturation = like(x, factors)
        x = (brightness * x).clamp(0, 1)
        x = _luma(x).mean((2, 3), keepdim=True).lerp(x, contrast).clamp(0, 1)
        x = _luma(x).lerp(x, saturation).clamp(0, 1)
        hue = np.tile(np.eye(3), (len(x), 1, 1))  # a turn of the colour plane
        hue[:, 1:, 1:] = _rotation_matrices(
            2 * math.pi * random.uniform(-self.hue, self.hue, len(x))
        )
        mixing = like(x, np.linalg.inv(_YIQ) @ hue @ _YIQ)
        return (mixing @ x.flatten(2)).view(x.shape).clamp(0, 1)


class Grey(Augmentation):
    chance: Share = 0.1  # The share of images that lose their colours.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Turn each image grey, with probability `chance`."""
        return _sometimes(self.chance, _luma(x), x, random)


class Invert(Augmentation):
    chance: Share = 0.5  # The share of images that become their negatives.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Turn each image into its negative, with probability `chance`."""
        return _sometimes(self.chance, 1 - x, x, random)


class RandConv(Augmentation):
    largest: int = Field(7, ge=1, le=31)  # The greatest side of the random filter, in pixels.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Blend the images with their copies under one random convolution."""
        return (rand_conv(2 * x - 1, random, range(1, self.largest + 1, 2)) + 1) / 2


class ProRandConv(Augmentation):
    chance: Share = 0.5  # The share of images that pass through the random block.
    repeats: int = Field(10, ge=1, le=100)  # The most times that the block is applied.

    def __call__(self, x: Tensor, random: Generator) -> Tensor:
        """Pass each image through Pro-RandConv's random block, with probability `chance`."""
        changed = (pro_rand_conv(2 * x - 1, random, self.repeats) + 1) / 2
        return _sometimes(self.chance, changed, x, random)


AUGMENTATIONS: dict[str, type[Augmentation]] = {
    "flip": Flip,
    "crop": Crop,
    "resized_crop": ResizedCrop,
    "affine": Affine,
    "jitter": Jitter,
    "grey": Grey,
    "invert": Invert,
    "randconv": RandConv,
    "pro_randconv": ProRandConv,
}
_DOMAINBED_RECIPE = ("resized_crop", "flip", "jitter", "grey")


def _parse_augmentations(given: Any) -> list[Augmentation]:
    """Build augmentations from a study's name, `{name: parameters}`, or a list of either.

    The name "domainbed" stands for DomainBed's four augmentations.
    """
    augmentations = []
    for entry in given if isinstance(given, list) else [given]:
        if isinstance(entry, Augmentation):
            augmentations.append(entry)
            continue
        for name, parameters in (entry if isinstance(entry, dict) else {entry: None}).items():
            if keyword(name) == "domainbed" and not parameters:
                augmentations += [AUGMENTATIONS[part]() for part in _DOMAINBED_RECIPE]
            elif kind := AUGMENTATIONS.get(keyword(name)):
                augmentations.append(kind.model_validate(parameters or {}))
            else:
                hint = suggest(name, [*AUGMENTATIONS, "domainbed"])
                raise ValueError(f"unknown augmentation '{name}'. {hint}")
    return augmentations


Augmentations = Annotated[
    list[Augmentation],
    PlainValidator(_parse_augmentations),
    PlainSerializer(lambda augmentations: [one.as_written() for one in augmentations]),
]


def _sometimes(chance: float, changed: Tensor, x: Tensor, random: Generator) -> Tensor:
    """Take each image from `changed` with probability `chance`, and otherwise from `x`."""
    return torch.where(like(x, random.random((len(x), 1, 1, 1))) < chance, changed, x)


def _luma(x: Tensor) -> Tensor:
    """Return the brightness of RGB images, as one channel."""
    return (x * like(x, _YIQ[0]).view(3, 1, 1)).sum(1, keepdim=True)


def _rotation_matrices(angles: np.ndarray) -> np.ndarray:
    """Return a 2 x 2 rotation matrix for each angle, given in radians."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2)


def _resampled(x: Tensor, linear: np.ndarray, shift: np.ndarray, outside: str) -> Tensor:
    """Warp each image by its own affine map, with bilinear interpolation.

    An output pixel is read at `linear @ (its x, y) + shift`, where the image spans -1 to 1.
    `outside` says what lies beyond the image: "zeros" or its "border".
    """
    theta = like(x, np.concatenate([linear, shift[:, :, None]], 2))
    grid = functional.affine_grid(theta, list(x.shape), align_corners=False)
    return functional.grid_sample(x, grid, padding_mode=outside, align_corners=False)
