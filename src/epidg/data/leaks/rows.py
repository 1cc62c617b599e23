"""Match equal rows of features, unless they are equal by chance."""

import hashlib
from itertools import permutations

import numpy as np

from epidg.data.leaks.keys import Overlaps, of_keys

_BY_CHANCE = np.log(1e-3)  # equal rows are copies if chance would match such a row less often
_NEVER = np.log(1e-20)  # so rare a match is no chance, however the columns go together
_MOST_COMPARED = 20_000  # rows, from which to learn how the columns go together


def of_rows(rows: dict[str, np.ndarray]) -> Overlaps:
    """Match equal rows, but not those that are equal by chance, as rows of few values often are."""
    # Bits are compared, so that a gap equals a gap.
    bits = [np.ascontiguousarray(x).reshape(len(x), -1).view(np.uint32) for x in rows.values()]
    # A row's hash is the sum of its columns' bits, each times a random odd number.
    halves = np.random.default_rng(0).integers(2**63, size=bits[0].shape[1], dtype=np.uint64)
    hashes = {
        name: np.einsum("rc,c->r", x, 2 * halves + 1) for name, x in zip(rows, bits, strict=True)
    }
    everything = np.concatenate(list(hashes.values()))
    ordered = np.sort(everything)
    if not (ordered[1:] == ordered[:-1]).any():
        return {}
    keys, first, copies = np.unique(everything, return_index=True, return_counts=True)
    # A row that recurs more often than this is a common one.
    is_suspect = (copies > 1) & (copies <= 2 * len(rows))
    keys, first, copies = keys[is_suspect], first[is_suspect], copies[is_suspect]
    are_copies = _are_too_rare(np.concatenate(bits), first, copies, len(everything))
    overlaps = of_keys(hashes, keys[are_copies])
    for name, other in permutations(hashes, 2):
        if len(hashes[name]) > 10 and np.array_equal(np.sort(hashes[name]), np.sort(hashes[other])):
            overlaps[name, other] = np.ones(len(hashes[name]), bool)  # a whole domain is no chance
    return overlaps


def _are_too_rare(
    table: np.ndarray, suspects: np.ndarray, copies: np.ndarray | int, others: int
) -> np.ndarray:
    """Flag the `suspects` of a table that chance would hardly match among `others` such rows.

    `copies` is how often each of them is in the table.
    """
    log_matches = np.full(len(suspects), np.log(others))
    for column in table.T:
        log_matches += _log_share(column, column[suspects], copies)
    # That took the columns as independent. A wage and its logarithm make a row look too rare.
    sample = table[:: 1 + len(table) // _MOST_COMPARED]
    for place in np.flatnonzero((log_matches > _NEVER) & (log_matches < _BY_CHANCE)):
        log_matches[place] += _log_dependence(sample == table[suspects[place]])
    return np.asarray(log_matches < _BY_CHANCE)


def _log_dependence(agrees: np.ndarray) -> float:
    """Return the log of how much likelier a row is than it would be with independent columns.

    `agrees` says where the other rows have this row's values. Each value is taken to depend on the
    one rarer value that predicts it best.
    """
    agrees = agrees[~agrees.all(axis=1)].astype(np.float32)  # its own copies are no evidence
    together = agrees.T @ agrees
    order = np.argsort(together.diagonal())
    together = together[np.ix_(order, order)]
    counts = together.diagonal()
    # One row that shares two values may be an accident, so it is not counted.
    given_a_rarer = np.tril((together - 1) / np.maximum(counts, 1), -1).max(axis=1)
    alone = np.maximum(counts, 1) / max(1, len(agrees))
    return float(np.log(np.maximum(given_a_rarer / alone, 1)).sum())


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
    is_known = np.isin(hashes, known)
    if rows is None or not is_known.any():
        return is_known
    # A new row is as likely to match by chance as a known one is to have an equal among them.
    copies = np.unique(known, return_counts=True)[1]
    expected = len(rows) * (copies[copies > 1].sum() + 2) / len(known)
    if is_known.sum() > 3 * expected + 2:
        return is_known
    bits = np.ascontiguousarray(rows, np.float32).reshape(len(rows), -1).view(np.uint32)
    is_known[is_known] = _are_too_rare(bits, np.flatnonzero(is_known), 1, len(known))
    return is_known


def _log_share(values: np.ndarray, wanted: np.ndarray, copies: np.ndarray | int) -> np.ndarray:
    """Estimate how common each wanted value is in a column, without its own rows."""
    ordered = np.sort(values)
    alike = np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)
    return np.asarray(np.log((np.maximum(0, alike - copies) + 0.01) / len(values)))
