"""A project's own metrics: `metrics/<name>.py`, with a function of that name.

Everywhere else such a metric is called `<name>@<digest of its code>`. A change of the code
therefore makes new scores, and new runs if the metric chooses their checkpoints.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from epidg.core.own_code import METRICS_FOLDER, Code, OwnCode
from epidg.errors import UserError


@dataclass(frozen=True)
class OwnMetric:
    """A metric that a project defines: its function, its title and its direction."""

    function: Callable[..., Any]  # of the labels, the predictions and the probabilities
    title: str
    lower_is_better: bool
    source: Code


DEFINED: dict[str, OwnMetric] = {}  # by their full names


def find(name: str, code: OwnCode) -> str:
    """Load the project's metric `name` into DEFINED, and return its full name `name@digest`.

    Return "" if the project has no file of that name.
    """
    if not (source := code.source(METRICS_FOLDER, name)):
        return ""
    full_name = f"{name}@{source.digest}"
    if full_name not in DEFINED or DEFINED[full_name].source != source:  # its title may be new
        members = vars(source.run())
        try:
            inspect.signature(members[name]).bind("labels", "predicted", "probabilities")
        except (KeyError, TypeError):
            raise UserError(
                f"{source.file} should define `def {name}(labels, predicted, probabilities)`."
            ) from None
        title = str(members.get("title", name.replace("_", " ")))
        lower_is_better = bool(members.get("lower_is_better"))
        DEFINED[full_name] = OwnMetric(members[name], title, lower_is_better, source)
    return full_name


def short_name(metric: str) -> str:
    """Return a metric's name without the `@digest` that a project's own metrics have."""
    return metric.partition("@")[0]
