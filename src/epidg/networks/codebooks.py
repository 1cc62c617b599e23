"""A clip's bag of words: each of its tracks' five descriptors is counted against a codebook."""

import numpy as np
import torch
from torch import Tensor, nn

from epidg.data.video import DESCRIPTORS, SHAPE
from epidg.errors import UserError

TRACKS_PER_WORD = 25  # that k-means is given, as in Wang et al. 2011
_LENGTHS = list(DESCRIPTORS.values())


class Codebooks(nn.Module):
    """Turns video clips into bag-of-words histograms, one for each of five descriptors."""

    words: Tensor  # a row has a word of each of the five codebooks, side by side

    def __init__(self, words: int) -> None:
        """Make room for five codebooks of `words` words each."""
        super().__init__()
        self.register_buffer("words", torch.zeros(words, SHAPE[1]))

    def forward(self, clips: Tensor) -> Tensor:
        """Return the share of each clip's tracks that is nearest to each word of each codebook.

        The input is clips x tracks x descriptors, and the output is clips x (5 x words).
        """
        clips = clips.float()
        is_track = (clips != 0).any(-1).float()  # the other rows are padding
        shares = is_track / is_track.sum(1, keepdim=True).clamp(min=1)
        histograms = []
        for tracks, words in zip(
            clips.split(_LENGTHS, -1), self.words.split(_LENGTHS, -1), strict=True
        ):
            nearest = (2 * tracks @ words.T - words.square().sum(1)).argmax(-1)
            empty = shares.new_zeros(clips.shape[0], len(words))
            histograms.append(empty.scatter_add(1, nearest, shares))
        return torch.cat(histograms, dim=1)

    def fit(self, tracks: np.ndarray, seed: int) -> None:
        """Fit each descriptor's codebook to these tracks by k-means."""
        from sklearn.cluster import KMeans
        from threadpoolctl import threadpool_limits

        if len(tracks) < len(self.words):
            raise UserError(
                f"The sources' clips have {len(tracks):,} tracks, too few for {len(self.words):,} "
                "words. Lower `network.words`."
            )
        k_means = KMeans(len(self.words), init="random", n_init=1, max_iter=20, random_state=seed)
        with threadpool_limits(1):  # the threads' order would change the rounding
            parts = np.split(tracks.astype(np.float32), np.cumsum(_LENGTHS)[:-1], axis=1)
            centres = [k_means.fit(part).cluster_centers_ for part in parts]
        self.words.copy_(torch.from_numpy(np.concatenate(centres, axis=1)))
