"""Fit codebooks on the sources' training clips, and turn stores of clips into rows of features."""

import copy
from dataclasses import replace

import numpy as np
import torch

from epidg import seeds
from epidg.data.splits import Rows, Split
from epidg.data.store import Store
from epidg.data.video import DESCRIPTORS
from epidg.networks.codebooks import TRACKS_PER_WORD, Codebooks
from epidg.training.devices import without_tf32


def fit_codebooks(split: Split, words: int, seed: int) -> Codebooks:
    """Fit codebooks of `words` words by k-means, on tracks drawn from the training clips.

    Every training clip gives up to the same number of tracks. No other clip is read.
    """
    random, tracks = seeds.generator(seed, "codebooks"), []
    tracks_per_clip = -(-TRACKS_PER_WORD * words // sum(map(len, split.train)))
    for rows in split.train:
        for index in rows.index:
            clip_tracks = without_padding(rows.store.inputs[index])
            tracks.append(clip_tracks[random.permutation(len(clip_tracks))[:tracks_per_clip]])
    codebooks = Codebooks(words)
    codebooks.fit(np.concatenate(tracks), int(random.integers(2**31)))
    return codebooks


def without_padding(clip: np.ndarray) -> np.ndarray:
    """Return a clip's tracks without the rows of zeros that pad it at the end."""
    return clip[: np.count_nonzero(clip[:, : DESCRIPTORS["shape"]].any(axis=1))]


@torch.no_grad()
@without_tf32()
def encoded(store: Store, codebooks: Codebooks) -> Store:
    """Return a store that has each clip's histograms, in memory, in place of its tracks."""
    clips = (torch.tensor(without_padding(clip)[None]) for clip in store.inputs)
    histograms = copy.copy(store)
    histograms.inputs = (
        torch.cat([codebooks(clip.to(codebooks.words.device)) for clip in clips]).cpu().numpy()
    )
    return histograms


def encoded_split(split: Split, codebooks: Codebooks) -> Split:
    """Return the split with each clip's tracks replaced by its bag-of-words histograms."""
    stores = [encoded(rows.store, codebooks) for rows in split.train]

    def moved(parts: list[Rows]) -> list[Rows]:
        """Return the same rows of each source, pointing at that source's encoded store."""
        return [replace(rows, store=store) for rows, store in zip(parts, stores, strict=False)]

    return replace(split, train=moved(split.train), validation=moved(split.validation))
