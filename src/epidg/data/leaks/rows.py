"""Match equal rows of features, unless they are equal by chance."""

import hashlib
from itertools import permutations

import numpy as np

from epidg.data.leaks.keys import Overlaps, of_keys

_BY_CHANCE = 1e-3  # equal rows count as copies if chance would match a row so rare less often


def of_rows(rows: dict[str, np.ndarray]) -> Overlaps:
    """Match equal rows, but not those that are equal by chance, as rows of few values often are."""
    flat = [np.ascontiguousarray(own).reshape(len(own), -1) for own in rows.values()]
    # A row's hash is the sum of its columns' bits, each times a random odd number.
    factors = (
        np.random.default_rng(0).integers(2**63, size=flat[0].shape[1], dtype=np.uint64) * 2 + 1
    )
    hashes = {
        name: np.einsum("rc,c->r", own.view(np.uint32), factors)
        for name, own in zip(rows, flat, strict=True)
    }
    everything = np.concatenate(list(hashes.values()))
    ordered = np.sort(everything)
    if not (ordered[1:] == ordered[:-1]).any():
        return {}
    keys, first, copies = np.unique(everything, return_index=True, return_counts=True)
    keys, first, copies = (values[copies > 1] for values in (keys, first, copies))
    chance = np.full(len(keys), np.log(len(everything)))  # the log of the matches to expect
    for column in range(flat[0].shape[1]):
        values = np.concatenate([own[:, column] for own in flat])
        chance += _log_share(values, values[first], copies)
    # Columns that go together, like one-hot ones, make a common row look rare. It has many copies.
    found = of_keys(hashes, keys[(chance < np.log(_BY_CHANCE)) & (copies <= 2 * len(rows))])
    for name, other in permutations(hashes, 2):
        if len(hashes[name]) > 10 and np.array_equal(np.sort(hashes[name]), np.sort(hashes[other])):
            found[name, other] = np.ones(len(hashes[name]), bool)  # a whole domain is no chance
    return found


def hashes_of(samples: np.ndarray) -> np.ndarray:
    """Return 64 bits for each image or row, by which an exact copy is recognised."""
    plain = (
        samples
        if samples.dtype == np.uint8
        else np.nan_to_num(samples.astype(np.float32) + 0, nan=np.pi)
    )
    digests = (hashlib.sha256(sample.tobytes()).digest()[:8] for sample in plain)
    return np.frombuffer(b"".join(digests), np.int64)


def among(hashes: np.ndarray, known: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """Flag the samples whose hashes are known. Of `rows`, leave out those that match by chance."""
    found = np.isin(hashes, known)
    if rows is None or not found.any():
        return found
    # A new row is as likely to match by chance as a known one is to have an equal among them.
    copies = np.unique(known, return_counts=True)[1]
    expected = len(rows) * (copies[copies > 1].sum() + 2) / len(known)
    if found.sum() > 3 * expected + 2:
        return found
    chance = np.full(found.sum(), np.log(len(known)))  # the log of the matches to expect
    for column in rows.T:
        chance += _log_share(column, column[found], 1)
    found[found] = chance < np.log(_BY_CHANCE)
    return found


def _log_share(values: np.ndarray, wanted: np.ndarray, copies: np.ndarray | int) -> np.ndarray:
    """Estimate how common each wanted value is in a column, without its own rows."""
    ordered = np.sort(values)
    alike = np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)
    return np.asarray(np.log((np.maximum(0, alike - copies) + 0.01) / len(values)))
