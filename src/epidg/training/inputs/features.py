"""Pass a domain through a frozen network once. The result is a store, shared by all runs."""

from itertools import islice
from pathlib import Path

import numpy as np
import torch

from epidg.core.files import sole_writer
from epidg.core.progress import Progress, silent
from epidg.data.store import Store, writing
from epidg.networks.factory import backbone
from epidg.networks.network import NetworkSettings, Pretrained
from epidg.sending import send
from epidg.training.inference import chunks, predicting

QUEUED = 16  # the number of batches that the device is given before their results are fetched


def cache_features(
    source: Store,
    path: Path,
    network: NetworkSettings,
    weights: Pretrained,
    device: torch.device,
    progress: Progress = silent,
) -> None:
    """Pass all samples of `source` through a frozen network, and store the features at `path`.

    Do nothing if `path` exists already.
    """
    with sole_writer(path):
        if path.exists():
            return
        shape = source.inputs.shape[1:]
        frozen = backbone(network, shape, weights).to(device)
        done = 0
        with writing(path) as store, predicting(device):
            pieces = chunks(source, np.arange(len(source)), device.type)
            # Several at a time, so that the next is read while the device works.
            while group := [frozen(send(chunk, device)) for chunk in islice(pieces, QUEUED)]:
                features = torch.cat(group).cpu().numpy()
                store.add_all(features)
                done += len(features)
                progress(f"computing features of {source.domain}", done, len(source))
            store.describe(source.manifest, source.metadata | {"input_shape": shape})
            store.add_digest()
