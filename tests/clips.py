"""Generated video clips, in which a textured square moves at a known speed."""

import io

import av
import numpy as np
from scipy.ndimage import gaussian_filter

DIRECTIONS = [(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1)]  # pixels a frame, as (x, y)


def texture(shape, seed):
    smooth = gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5)
    return (128 + 50 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def moving_square(velocity, frames=17, size=(72, 96), side=36, seed=0):
    """Grey frames with a plain background. The square passes through the middle."""
    square, (x, y) = texture((side, side), seed), velocity
    clip = np.full((frames, *size), 128, np.uint8)
    for number, frame in enumerate(clip):
        time = number - frames // 2
        top, left = (size[0] - side) // 2 + time * y, (size[1] - side) // 2 + time * x
        frame[top : top + side, left : left + side] = square
    return clip


def encoded_clip(frames, container="avi", codec="ffv1"):
    raw = io.BytesIO()
    with av.open(raw, "w", format=container) as file:
        stream = file.add_stream(codec, rate=25)
        stream.height, stream.width = frames[0].shape
        stream.pix_fmt = "gray" if codec == "ffv1" else "yuv420p"
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "gray")))
        file.mux(stream.encode())
    return raw.getvalue()


def clip_of(label, *seed):
    """Each class moves in a direction of its own."""
    return encoded_clip(moving_square(DIRECTIONS[label], seed=[label, *seed]))
