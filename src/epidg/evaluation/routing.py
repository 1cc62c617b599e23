"""The Episodic paper's Figure 5: one source's validation data through another source's modules."""

from itertools import permutations

import torch
from torch import nn

from epidg.core.files import Json
from epidg.data.splits import Split
from epidg.networks import Network
from epidg.settings import Settings
from epidg.training.inference import accuracy, outputs
from epidg.training.models.model import Model

VERSION = 1

# Which shared module meets the other domain's counterpart.
PATHS = ("extractor", "classifier")


class RoutingSettings(Settings):
    # The label of the baseline, which borrows the episodic method's domain-specific modules.
    baseline: str = "agg"
    episodic: str = "epi_fcr"  # The label of an episodic method that has the F or the C term.
    without: str = ""  # The target of the split that is drawn. By default the first split is drawn.


@torch.no_grad()
def score(episodic: Model, baseline: Model, split: Split, device: torch.device) -> Json:
    """The baseline has no domain-specific modules, so it borrows those of the episodic run."""
    models = {"baseline": baseline, "episodic": episodic}

    def features(model: Model, network: nn.Module, source: int) -> torch.Tensor:
        assert isinstance(network, Network)
        rows = split.validation[source]
        return outputs(lambda x: network.features(model.preprocess(x)), rows, device).to(device)

    sources = range(len(split.domains))
    scored = [source for source in sources if split.validation[source]]
    shared = {(name, i): features(m, m.network, i) for name, m in models.items() for i in scored}
    routes = []
    for i, j in permutations(sources, 2):
        if i not in scored:
            continue
        partner, labels = episodic.partners[j], split.validation[i].labels
        assert isinstance(partner, Network)
        crossed = features(episodic, partner, i)
        for name, model in models.items():
            logits = partner.classifier()(shared[name, i]), model.network.classifier()(crossed)
            routes.append(
                {"data": split.domains[i], "through": split.domains[j], "model": name}
                | {path: accuracy(z.cpu(), labels) for path, z in zip(PATHS, logits, strict=True)}
            )
    return {"routes": routes}
