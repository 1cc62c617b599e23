"""Match equal rows of features, unless they are equal by chance."""

import hashlib
from itertools import permutations

import numpy as np

from epidg.data.leaks.keys import Overlaps, of_keys

# How many equal rows chance would give a row, if the columns were independent, as logarithms.
_RARE = np.log(0.1)
_NEVER = np.log(1e-20)  # so few that columns which go together cannot explain a match


def of_rows(rows: dict[str, np.ndarray]) -> Overlaps:
    """Flag, for each pair of domains, the rows of the first that are copied in the second.

    Rows with few possible values are often equal by chance, so not every equal row is a copy. An
    equal row counts if it is far too unusual to match by chance. One that is only rare counts if
    the table evidently has copies: most of its equal rare rows are of the first kind, or far more
    of them are equal across domains than within a domain.
    """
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
    log_matches = _log_matches(np.concatenate(bits), first, copies, len(everything))
    rare, certain = keys[log_matches < _RARE], keys[log_matches < _NEVER]
    has_copies = len(certain) > len(rare) / 2 or _are_mostly_across_domains(
        rare, [*hashes.values()]
    )
    overlaps = of_keys(hashes, rare if has_copies else certain)
    for name, other in permutations(hashes, 2):
        if len(hashes[name]) > 10 and np.array_equal(np.sort(hashes[name]), np.sort(hashes[other])):
            overlaps[name, other] = np.ones(len(hashes[name]), bool)  # a whole domain is no chance
    return overlaps


def _log_matches(
    table: np.ndarray, suspects: np.ndarray, copies: np.ndarray | int, others: int
) -> np.ndarray:
    """Return the log of how many of `others` rows would equal each suspect row by chance.

    `copies` is how often each suspect is in the table. The columns are taken as independent.
    """
    log_matches = np.full(len(suspects), np.log(others))
    for column in table.T:
        log_matches += _log_share(column, column[suspects], copies)
    return log_matches


def _are_mostly_across_domains(keys: np.ndarray, domains: list[np.ndarray]) -> bool:
    """Return True if rows with these hashes pair up across domains far more often than within."""

    def pairs_within_and_across(counts: list[np.ndarray]) -> tuple[float, float]:
        """Count the pairs of equal rows within one domain, and those across two domains.

        `counts` has an array for each domain, with how often each distinct row occurs there.
        """
        within = sum(float((count * (count - 1)).sum()) for count in counts) / 2
        totals = np.sum(counts, axis=0)
        return within, float((totals * (totals - 1)).sum()) / 2 - within

    places = (np.searchsorted(keys, hashes[np.isin(hashes, keys)]) for hashes in domains)
    within, across = pairs_within_and_across([np.bincount(p, minlength=len(keys)) for p in places])
    all_within, all_across = pairs_within_and_across([np.array([len(d)]) for d in domains])
    return across * all_within > 3 * (within + 1) * all_across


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
    """Return a flag for each sample: True if its hash is among the `known` hashes.

    For a table, give the samples' `rows` too. Matches that may be due to chance are then not
    flagged.
    """
    is_known = np.isin(hashes, known)
    if rows is None or not is_known.any():
        return is_known
    # A new row is as likely to match by chance as a known one is to have an equal among them.
    copies = np.unique(known, return_counts=True)[1]
    expected = len(rows) * (copies[copies > 1].sum() + 2) / len(known)
    if is_known.sum() > 3 * expected + 2:
        return is_known
    bits = np.ascontiguousarray(rows, np.float32).reshape(len(rows), -1).view(np.uint32)
    is_known[is_known] = _log_matches(bits, np.flatnonzero(is_known), 1, len(known)) < _NEVER
    return is_known


def _log_share(values: np.ndarray, wanted: np.ndarray, copies: np.ndarray | int) -> np.ndarray:
    """Return the log of the share of a column's `values` that equal each `wanted` value.

    The `copies` rows that the wanted value itself came from are not counted.
    """
    ordered = np.sort(values)
    alike = np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)
    return np.asarray(np.log((np.maximum(0, alike - copies) + 0.01) / len(values)))
