"""Random convolutions, which keep an image's shapes and replace its colours and textures.

Images are N x 3 x H x W in [-1, 1]. One filter is drawn for the whole batch.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from epidg.sending import like


def rand_conv(
    x: Tensor, random: np.random.Generator, sizes: Sequence[int] = (1, 3, 5, 7), mix: bool = True
) -> Tensor:
    """Convolve the images with one random filter, whose size is drawn from `sizes`.

    With `mix`, return a random blend of the images and their filtered copies (Xu et al. 2021).
    """
    size = int(random.choice(sizes))
    weight = random.normal(0, 1 / math.sqrt(3 * size**2), (3, 3, size, size))
    filtered = functional.conv2d(x, like(x, weight), padding="same")
    return x.lerp(filtered, random.random()) if mix else filtered


def pro_rand_conv(
    x: Tensor, random: np.random.Generator, repeats: int = 10, offset: float = 0.2
) -> Tensor:
    """Pass the images through one random convolution block, from 1 to `repeats` times.

    The block is a deformable convolution and a random change of contrast. `offset` is the largest
    spread of its offsets. See Choi et al. 2023, Algorithm 1, lines 3 to 13.
    """
    distances = np.add.outer([1, 0, 1], [1, 0, 1])  # squared, from the kernel's centre
    smoothing = np.exp(-distances / (2 * random.uniform(0.01, 1) ** 2))
    weight = like(x, random.normal(0, 1 / math.sqrt(27), (3, 3, 3, 3)) * smoothing)
    offsets = like(x, random.uniform(0.01, offset) * _smooth_noise(random, *x.shape[2:]))
    gamma, beta = like(x, random.normal(0, 0.5, (2, 3, 1, 1)))
    for _ in range(random.integers(1, repeats + 1)):
        x = deformable_conv(x, weight, offsets)  # Eq. 2
        x = torch.tanh(gamma * functional.instance_norm(x, eps=1e-8) + beta)  # Eq. 3 and 4
    return x


def deformable_conv(x: Tensor, weight: Tensor, offsets: Tensor) -> Tensor:
    """Apply a 3 x 3 convolution whose nine taps are each moved by an offset at every pixel.

    `offsets` is 9 x 2 x H x W (down, right), and all images share it. torchvision's `deform_conv2d`
    gives the same, but slowly on a CPU and not at all on MPS.
    """
    images, channels, height, width = x.shape
    taps = torch.cartesian_prod(*[torch.arange(-1, 2, device=x.device)] * 2)[:, :, None, None]
    rows = torch.arange(height, device=x.device)[:, None] + taps[:, 0] + offsets[:, 0]
    columns = torch.arange(width, device=x.device) + taps[:, 1] + offsets[:, 1]
    grid = torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], -1)
    planes = x.reshape(1, images * channels, height, width)
    sampled = functional.grid_sample(planes, grid.view(1, -1, width, 2), align_corners=False)
    summed = weight.flatten(1) @ sampled.view(images, channels * 9, height * width)
    return summed.view(images, -1, height, width)


def _smooth_noise(random: np.random.Generator, height: int, width: int) -> np.ndarray:
    """Draw 9 x 2 smooth Gaussian random fields of this size, each with variance 1.

    Their power falls with the tenth power of the frequency.
    """
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width))
    frequency[0, 0] = np.inf
    noise = np.fft.rfft2(random.normal(size=(9, 2, height, width)))
    fields = np.fft.irfft2(noise * frequency**-5.0, (height, width))
    scaled: np.ndarray = fields / fields.std((2, 3), keepdims=True)
    return scaled
