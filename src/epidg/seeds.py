"""Every random draw is a function of the seed and a name, such as (seed, "batches", step).

No generator carries state from one step to the next. So all methods get the same start and the
same batches for a seed, and a method that draws more numbers disturbs no other draw.
"""

import hashlib
import json

import numpy as np


def derive(seed: int, *names: str | int) -> int:
    """Return a new 63-bit seed, which is a hash of `seed` and the names."""
    digest = hashlib.sha256(json.dumps([seed, *names]).encode()).digest()
    return int.from_bytes(digest[:8], "big") >> 1


def generator(seed: int, *names: str | int) -> np.random.Generator:
    """Return a NumPy random generator whose draws depend only on `seed` and the names."""
    return np.random.default_rng(derive(seed, *names))
