"""What a cluster job asks for. None of it enters a fingerprint."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from epidg.settings import Refused, Settings


class Request(Settings):
    """What one rule's jobs ask for. What is left out comes from config.yaml, or `DEFAULTS`."""

    gpu: int | None = Field(None, ge=0, le=1)  # The number of GPUs that a job asks for: 0 or 1.
    threads: PositiveInt | None = None  # The number of cores that a job asks for.
    mem_mb: PositiveInt | None = None  # The memory that a job asks for, in megabytes.
    minutes: PositiveInt | None = None  # The time limit of one attempt at a job, in minutes.


class Resources(Settings):
    """What the jobs of each rule ask a cluster for."""

    prepare: Request = Request()
    features: Request = Request()
    train: Request = Request()
    evaluate: Request = Request()

    @model_validator(mode="after")
    def _decoding_needs_no_gpu(self) -> Self:
        """Refuse a GPU for the rule `prepare`, which cannot use one."""
        if self.prepare.gpu:
            raise Refused("prepare", "this rule has no use for a GPU. Remove `gpu`.")
        return self


DEFAULTS = {
    "prepare": {"threads": 8, "mem_mb": 8_000, "minutes": 240},
    "features": {"threads": 4, "mem_mb": 8_000, "minutes": 240},
    "train": {"threads": 4, "mem_mb": 16_000, "minutes": 240},
    "evaluate": {"threads": 4, "mem_mb": 16_000, "minutes": 240},
}
