"""The Episodic paper's Figure 5: one source's validation data through another source's modules."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import permutations

import numpy as np
import torch
from torch import nn
from typing_extensions import TypedDict

from epidg.core.files import Json, fingerprint
from epidg.core.wording import suggest
from epidg.data.samples import name_key
from epidg.evaluation.jackknife import accuracy_without_each_block
from epidg.evaluation.predictions import as_line
from epidg.evaluation.scorer import Analysis, StudyMethod, Task, method_labelled
from epidg.methods.episodic import EpisodicSettings
from epidg.networks import Network
from epidg.settings import Refused
from epidg.training.inference import accuracy, outputs
from epidg.training.models.model import Model

# The shared module that is tested. The other half of the network is another domain's.
PATHS = ("extractor", "classifier")


class RoutingRecord(TypedDict):
    """The keys that `Routing` writes into its record."""

    routes: list[Json]  # one for each model and each ordered pair of sources


class Routing(Analysis):
    """Pairs the shared extractor or classifier with a module that another source trained."""

    record_type = RoutingRecord
    needs_target = False
    needs_sources = True
    needs_unseen_target = False

    # The label of the baseline, which borrows the episodic method's domain-specific modules.
    baseline: str = "agg"
    episodic: str = "epi_fcr"  # The label of an episodic method that has the F or the C term.
    without: str = ""  # The target of the split that is drawn. By default the first split is drawn.

    def check(self, methods: Mapping[str, StudyMethod], targets: list[str]) -> None:
        """Raise Refused unless the two methods can swap modules, and `without` is a target."""
        baseline = method_labelled(self.baseline, methods, "baseline")
        episodic = method_labelled(self.episodic, methods, "episodic")
        settings = episodic.settings
        if not (isinstance(settings, EpisodicSettings) and settings.needs_shared_classes):
            raise Refused("episodic", "`episodic` must be a method with the F or the C term.")
        builds_another_network = baseline.kind.needs_rows or baseline.kind.is_domainbed
        if baseline.network != episodic.network or builds_another_network:
            raise Refused("baseline", "`baseline` and `episodic` must train the same network.")
        if self.without and name_key(self.without) not in map(name_key, targets):
            raise Refused("without", f"no such domain. {suggest(self.without, targets)}")

    def applies_to(self, method: StudyMethod) -> bool:
        """Return True for the episodic method, whose runs hold the domain-specific modules."""
        return method.label == self.episodic

    def partner_label(self) -> str:
        """Return the label of the baseline, whose model is scored beside the episodic one."""
        return self.baseline

    def fingerprint(self, inputs: list[object]) -> str:
        """Return the hash that identifies this score, from the scorer's version and `inputs`.

        `inputs` identify the baseline's run. No setting changes this score.
        """
        return fingerprint([self.version, *inputs])

    @torch.no_grad()
    def score(self, task: Task) -> Json:
        """Measure how well each model's extractor and classifier work with an unfamiliar partner.

        The models are the episodic one and its baseline. For each pair of sources i and j, one
        module is replaced by that of the episodic run's network for j alone. Return the accuracies
        on i's validation data.
        """
        episodic, split, device = task.model, task.sources(), task.device
        models = {"baseline": task.partner_model(), "episodic": episodic}

        def features(model: Model, network: nn.Module, source: int) -> torch.Tensor:
            """Return `network`'s features of a source's validation data, scaled as for `model`."""
            assert isinstance(network, Network)
            rows = split.validation[source]
            return outputs(lambda x: network.features(model.preprocess(x)), rows, device).to(device)

        sources = range(len(split.domains))
        scored = [source for source in sources if split.validation[source]]
        shared = {(n, i): features(m, m.network, i) for n, m in models.items() for i in scored}
        routes, by_block = [], defaultdict(list)
        for i, j in permutations(sources, 2):
            if i not in scored:
                continue
            specific, rows = episodic.partners[j], split.validation[i]
            assert isinstance(specific, Network)
            crossed = features(episodic, specific, i)
            for name, model in models.items():
                logits_by_path = {
                    "extractor": specific.classifier()(shared[name, i]).cpu(),
                    "classifier": model.network.classifier()(crossed).cpu(),
                }
                route: Json = {"data": split.domains[i], "through": split.domains[j], "model": name}
                for path, logits in logits_by_path.items():
                    route[path] = accuracy(logits, rows.labels)
                    right = logits.argmax(1).numpy() == rows.labels
                    by_block[f"{name} {path}"].append(accuracy_without_each_block(right, rows))
                routes.append(route)
        means = {key: as_line(np.mean(of_routes, axis=0)) for key, of_routes in by_block.items()}
        return {"routes": routes, "without_each_block": means}
