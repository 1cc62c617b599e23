"""`train.augment`: changes made to training images, a batch at a time, on the device.

Images are N x 3 x H x W in [0, 1]. Each image gets its own draw, except from the random filters.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from epidg.networks.random_filters import pro_rand_conv, rand_conv
from epidg.sending import like

_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])


def augmented(images: Tensor, names: Sequence[str], random: Generator) -> Tensor:
    """Takes and gives images as they are stored: N x H x W x 3, from 0 to 255."""
    x = images.permute(0, 3, 1, 2) / 255
    for name in names:
        x = AUGMENTATIONS[name](x, random)
    return (255 * x).permute(0, 2, 3, 1).contiguous()


def flip(x: Tensor, random: Generator) -> Tensor:
    return _sometimes(0.5, x.flip(3), x, random)


def crop(x: Tensor, random: Generator) -> Tensor:
    """Pad by an eighth (4 pixels of 32) and cut the old size out, as is usual for CIFAR."""
    size = np.array(x.shape[:1:-1])
    shifts = random.integers(-(size // 8), size // 8 + 1, (len(x), 2))
    return _resampled(x, np.tile(np.eye(2), (len(x), 1, 1)), 2 * shifts / size, "zeros")


def resized_crop(x: Tensor, random: Generator) -> Tensor:
    """70 to 100% of the area, with sides from 3:4 to 4:3."""
    area = random.uniform(0.7, 1, (len(x), 1))
    ratio = (4 / 3) ** random.uniform(-1, 1, (len(x), 1))
    sides = np.sqrt(area * ratio ** np.array([1, -1])).clip(max=1)
    centres = (1 - sides) * random.uniform(-1, 1, sides.shape)
    return _resampled(x, sides[:, :, None] * np.eye(2), centres, "border")


def affine(x: Tensor, random: Generator) -> Tensor:
    """Turn by up to 15 degrees, scale each side by up to 1.3 either way, shift by up to 5%."""
    turns = _turns(np.radians(random.uniform(-15, 15, len(x))))
    scales = 1.3 ** random.uniform(-1, 1, (len(x), 1, 2))
    return _resampled(x, turns * scales, random.uniform(-0.1, 0.1, (len(x), 2)), "border")


def jitter(x: Tensor, random: Generator) -> Tensor:
    """Brightness, contrast, saturation and hue, in this order, each by up to 0.3."""
    brightness, contrast, saturation = like(x, random.uniform(0.7, 1.3, (3, len(x), 1, 1, 1)))
    x = (brightness * x).clamp(0, 1)
    x = _luma(x).mean((2, 3), keepdim=True).lerp(x, contrast).clamp(0, 1)
    x = _luma(x).lerp(x, saturation).clamp(0, 1)
    hue = np.tile(np.eye(3), (len(x), 1, 1))  # a turn of the colour plane
    hue[:, 1:, 1:] = _turns(2 * math.pi * random.uniform(-0.3, 0.3, len(x)))
    mixing = like(x, np.linalg.inv(_YIQ) @ hue @ _YIQ)
    return (mixing @ x.flatten(2)).view(x.shape).clamp(0, 1)


def grey(x: Tensor, random: Generator) -> Tensor:
    return _sometimes(0.1, _luma(x), x, random)


def invert(x: Tensor, random: Generator) -> Tensor:
    return _sometimes(0.5, 1 - x, x, random)


def randconv(x: Tensor, random: Generator) -> Tensor:
    return (rand_conv(2 * x - 1, random) + 1) / 2


def pro_randconv(x: Tensor, random: Generator) -> Tensor:
    """Half of the images, since the method trains on originals and copies alike."""
    return _sometimes(0.5, (pro_rand_conv(2 * x - 1, random) + 1) / 2, x, random)


AUGMENTATIONS: dict[str, Callable[[Tensor, Generator], Tensor]] = {
    "flip": flip,
    "crop": crop,
    "resized_crop": resized_crop,
    "affine": affine,
    "jitter": jitter,
    "grey": grey,
    "invert": invert,
    "randconv": randconv,
    "pro_randconv": pro_randconv,
}


def _sometimes(chance: float, changed: Tensor, x: Tensor, random: Generator) -> Tensor:
    return torch.where(like(x, random.random((len(x), 1, 1, 1))) < chance, changed, x)


def _luma(x: Tensor) -> Tensor:
    return (x * like(x, _YIQ[0]).view(3, 1, 1)).sum(1, keepdim=True)


def _turns(angles: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2)


def _resampled(x: Tensor, linear: np.ndarray, shift: np.ndarray, outside: str) -> Tensor:
    """Each output pixel is read at `linear @ (its x, y) + shift`, where the image spans -1 to 1."""
    theta = like(x, np.concatenate([linear, shift[:, :, None]], 2))
    grid = functional.affine_grid(theta, list(x.shape), align_corners=False)
    return functional.grid_sample(x, grid, padding_mode=outside, align_corners=False)
