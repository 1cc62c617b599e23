"""Training methods, one to a file."""

from epidg.methods.agg import AGG
from epidg.methods.episodic import EpiC, EpiF, EpiFC, EpiFCR, EpiR
from epidg.methods.method import Batch, Losses, Method, MethodSettings, Step

METHODS: dict[str, type[Method]] = {
    "agg": AGG,
    "epi_f": EpiF,
    "epi_c": EpiC,
    "epi_r": EpiR,
    "epi_fc": EpiFC,
    "epi_fcr": EpiFCR,
}

__all__ = ["METHODS", "Batch", "Losses", "Method", "MethodSettings", "Step"]
