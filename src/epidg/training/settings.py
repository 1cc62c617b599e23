"""The `train:` part of a study. The defaults are those of the Episodic paper's ResNet-18 runs."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from epidg.core.files import Json
from epidg.metrics import Metric
from epidg.settings import Refused, Settings, keyword
from epidg.training.inputs.augment import Augmentations

Beta = Annotated[float, Field(ge=0, lt=1)]


class AverageSettings(Settings):
    """Whether and when a run's weights are averaged over its steps."""

    # The kind of weight averaging. `average: swad` is short for `use: swad`.
    use: Literal["none", "swad"] = "none"
    # The average starts after this many validations without a lower loss.
    optimum_patience: PositiveInt = 3
    # The average ends after this many validations with a loss above the threshold.
    overfit_patience: PositiveInt = 6
    # The threshold is this many times the mean validation loss where the average starts.
    tolerance: float = Field(1.3, ge=1)

    @classmethod
    def shorthand(cls, text: str) -> Json:
        """Expand `average: swad` to `{use: swad}`."""
        return {"use": text}


class TrainSettings(Settings):
    """How a run trains: its steps, batches, optimiser, augmentation and validation."""

    steps: int = Field(ge=1, le=100_000_000)  # The number of training steps.
    # The number of samples that a step takes from each source.
    batch_per_domain: int = Field(32, ge=1, le=100_000)
    # `aligned` batches have the same classes from every source. `full` ones are all of a source's
    # training samples, whatever `batch_per_domain` and `micro_batch` say.
    batches: Literal["random", "aligned", "full"] = "random"
    # `classes` draws each source's batch evenly from the classes that it has, with replacement.
    balance: Literal["none", "classes"] = "none"
    reduction: Literal["sum", "mean"] = "sum"  # Whether the sources' losses are summed or averaged.
    # Which of PyTorch's optimisers is used.
    optimizer: Literal["sgd", "adam", "adamw", "rmsprop"] = "sgd"
    lr: float = Field(1e-3, gt=0, le=1e30)  # the learning rate
    momentum: float = Field(0.9, ge=0, lt=1)  # The momentum of SGD.
    # The weight decay, which applies to all parameters.
    weight_decay: float = Field(1e-4, ge=0, le=1e30)
    betas: tuple[Beta, Beta] = (0.9, 0.999)  # The two decay rates of Adam and AdamW.
    nesterov: bool = False  # Whether SGD uses Nesterov's momentum.
    # How the learning rate changes over the run.
    schedule: Literal["constant", "cosine"] = "constant"
    # The number of first steps over which the learning rate rises from zero.
    lr_warmup: int = Field(0, ge=0)
    lr_drops: list[PositiveInt] = []  # The steps at which the learning rate drops.
    # The factor that each drop multiplies the learning rate by.
    lr_drop_factor: float = Field(0.1, gt=0, le=1)
    # The augmentations of the training images, in the order in which they are applied. Each is
    # a name, or has parameters, like `jitter: {hue: 0}`.
    augment: Augmentations = []
    # Averages the weights over the steps, with any method that takes steps.
    average: AverageSettings = AverageSettings()
    # The number of steps between validations. The last step is always validated.
    validate_every: int = Field(100, ge=1)
    # The augmentations of the validation images. Their draws are the same at every validation.
    validate_augment: Augmentations = []
    # The model that a run leaves: the best on source validation, or that of the last step.
    checkpoint: Literal["best", "last"] = "best"
    # The metric on source validation that chooses checkpoints and a search's trials. Left out, it
    # is accuracy, unless the sources' classes are very unequal and the study names no accuracy as
    # its `metric`.
    select_by: Metric = "accuracy"
    # The number format of training. `auto` is bfloat16 for large networks where the hardware has
    # it. Scoring is always in float32.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    # Samples per source in one backward pass, to save memory. It is used only where the result is
    # the same but for rounding and dropout's draws.
    micro_batch: int | None = Field(None, ge=1)
    # Whether to use `torch.compile`. `auto` tries it on a CUDA GPU, if the run is long enough.
    compile: Literal["auto", "true", "false"] = "auto"
    # Winograd's algorithm for a large network's 3 x 3 convolutions, in float32 on a CPU. `auto`
    # uses it on x86 processors, except on AMD's with AVX-512.
    winograd: Literal["auto", "true", "false"] = "auto"

    @field_validator("compile", "winograd", mode="before")
    @classmethod
    def _yes_or_no(cls, given: object) -> str:
        """Read YAML's ways to say yes and no as "true" and "false". Other words pass through."""
        word = keyword(given)
        return {"on": "true", "yes": "true", "off": "false", "no": "false"}.get(word, word)

    @model_validator(mode="after")
    def _balanced_batches_are_drawn(self) -> Self:
        """Refuse `balance` together with aligned or full batches."""
        if self.balance != "none" and self.batches != "random":
            raise Refused("balance", f"`batches: {self.batches}` cannot be balanced. Remove one.")
        return self

    def identity(self) -> Json:
        """Return the changed settings that go into a run's fingerprint: all but those for speed."""
        return self.changed("micro_batch", "compile", "winograd")

    def rate(self, step: int) -> float:
        """Return the learning rate at a step, with the drops, warm-up and schedule applied."""
        rate = self.lr * self.lr_drop_factor ** sum(step >= drop for drop in self.lr_drops)
        rate *= min(1, (step + 1) / (self.lr_warmup + 1))
        if self.schedule == "cosine":
            return rate * (1 + math.cos(math.pi * step / self.steps)) / 2
        return rate
