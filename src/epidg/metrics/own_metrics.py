"""A project's own metrics: `metrics/<name>.py`, with a function of that name.

Everywhere else such a metric is called `<name>@<digest of its code>`. An edit therefore makes new
scores, and new runs if the metric chooses their checkpoints.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from epidg.core.own_code import METRICS_FOLDER, OwnCode
from epidg.errors import UserError


@dataclass(frozen=True)
class OwnMetric:
    """A metric that a project defines: its function, its title and its direction."""

    function: Callable[..., Any]  # of the labels, the predictions and the probabilities
    title: str
    lower_is_better: bool


DEFINED: dict[str, OwnMetric] = {}  # by their full names


def find(name: str, code: OwnCode) -> str:
    """Load the project's metric `name` into DEFINED, and return its full name `name@digest`.

    Return "" if the project has no file of that name.
    """
    if not (source := code.source(METRICS_FOLDER, name)):
        return ""
    if (full_name := f"{name}@{source.digest}") not in DEFINED:
        members = vars(source.run())
        try:
            inspect.signature(members[name]).bind("labels", "predicted", "probabilities")
        except (KeyError, TypeError):
            raise UserError(
                f"{source.file} should define `def {name}(labels, predicted, probabilities)`."
            ) from None
        title = str(members.get("title", name.replace("_", " ")))
        DEFINED[full_name] = OwnMetric(members[name], title, bool(members.get("lower_is_better")))
    return full_name


def short_name(metric: str) -> str:
    """Return a metric's name without the `@digest` that a project's own metrics have."""
    return metric.partition("@")[0]
