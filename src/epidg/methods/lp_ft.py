"""LP-FT: Kumar et al. 2022, "Fine-Tuning can Distort Pretrained Features and Underperform
Out-of-Distribution".

A linear probe is trained on the frozen features first, so that fine-tuning starts from a good head
and changes the features less. The probe takes gradient steps, which is one of the authors' two
ways. Its recipe is our choice, and is its own so that a search's trials share their start.
"""

import torch
from pydantic import PositiveFloat

from epidg.methods.agg import AGG, agg_loss
from epidg.methods.method import Batch, Losses, Step
from epidg.methods.settings import Pretraining


class LPFT(AGG):
    """Trains the classifier on frozen features first, and then fine-tunes the whole network."""

    title = "LP-FT"
    competitor = True

    class Settings(Pretraining):
        heterogeneous = True

        probe_lr: PositiveFloat = 1e-3  # The learning rate of the linear probe, which uses Adam.

    def pretrain_step(self, step: Step) -> None:
        """Update only the classifier, with Adam, while the extractor is in evaluation mode."""
        recipe = {"optimizer": "adam", "lr": self.settings.probe_lr, "weight_decay": 0}
        self.network.eval()  # batch norm's statistics are frozen too
        step.update(
            self.network.heads, self.probe_losses, step.batches(), per_sample=True, recipe=recipe
        )
        self.network.train()

    def probe_losses(self, batches: list[Batch]) -> Losses:
        """Return the classifier's cross-entropy, on features that are computed without gradient."""
        with torch.no_grad():
            features = self.network.features_by_domain([x for x, _ in batches])
        return {"probe": agg_loss(self.network, features, batches)}
