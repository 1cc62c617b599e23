"""A hyperparameter search's trials. A plan lists them all, and the report chooses among them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from epidg import seeds
from epidg.core.files import Json, fingerprint
from epidg.settings import Names, Refused, Settings, keyword

PARTS = ("train", "network")  # that every method has
NESTED = (*PARTS, "hparams", "params")
_MAX_SHUFFLED = 100_000


class Axis(Settings):
    """The values that one setting may take. A bare list is short for `choice`."""

    choice: list[Any] = []  # A list of values to choose from.
    # The two ends of a range that is drawn from uniformly.
    uniform: list[float] = Field([], min_length=2, max_length=2)
    # The two ends of a range whose logarithm is drawn from uniformly.
    log_uniform: list[Annotated[float, Field(gt=0)]] = Field([], min_length=2, max_length=2)
    integer: bool = False  # Whether to round each draw down to a whole number.

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        """Require a searched setting to give just one of `choice`, `uniform` and `log_uniform`."""
        if sum(map(bool, (self.choice, self.uniform, self.log_uniform))) != 1:
            raise ValueError("give a list, `{uniform: [a, b]}` or `{log_uniform: [a, b]}`.")
        return self

    def at(self, share: float) -> Any:
        """Return the value of the setting for `share`, a uniform random number in [0, 1)."""
        if self.choice:
            return self.choice[int(share * len(self.choice))]
        low, high = self.uniform or self.log_uniform
        number = low + share * (high - low) if self.uniform else low * (high / low) ** share
        # Three digits read well, and are the same on every machine.
        return int(number) if self.integer else float(f"{number:.3g}")


def _flat(given: Any) -> Any:
    """Rewrite a search space with dotted keys, and with each bare list as a `choice`.

    For example, `train: {lr: [1, 2]}` becomes `train.lr: {choice: [1, 2]}`.
    """
    if not isinstance(given, dict):
        return given
    flat: Json = {}
    for key, value in given.items():
        nested = keyword(key) in NESTED and isinstance(value, dict)
        flat |= {f"{key}.{inner}": v for inner, v in value.items()} if nested else {key: value}
    return {
        keyword(key): value if isinstance(value, dict) else {"choice": _as_list(value)}
        for key, value in flat.items()
    }


def _as_list(value: Any) -> list[Any]:
    """Return a list as it is, None as an empty list, and any other value as a list of one."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


Space = Annotated[dict[str, Axis], BeforeValidator(_flat)]


class SearchSettings(Settings):
    # The settings to search for every method, as `train.<key>` or `network.<key>`, and their
    # values.
    space: Space = {}
    # The number of trials for each method, split and seed. The first has the settings as written,
    # and the others are random. Without it, or if it is the grid's size, the whole grid is tried.
    trials: int | None = Field(None, ge=1)
    # How the best trial is chosen.
    select: Literal["validation", "leave_one_source_out"] = "validation"
    # Methods that get a further column whose trial is chosen on the target. It is marked as an
    # oracle.
    oracle: Names = []

    @model_validator(mode="after")
    def _shared_settings_only(self) -> Self:
        """Refuse a key of `space` that is not under `train` or `network`."""
        for key in self.space:
            if key.partition(".")[0] not in PARTS:
                raise Refused(
                    "space",
                    f"write `train.{key}` or `network.{key}`. A method's own setting goes under "
                    "`search:` in that method's entry.",
                )
        return self


@dataclass(frozen=True)
class Search:
    """One method's search: the settings to vary, and the number of trials."""

    space: dict[str, Axis]
    trials: int | None

    @property
    def grid_size(self) -> int:
        """Return the number of combinations of values, or 0 if any setting has a range."""
        return math.prod(len(axis.choice) for axis in self.space.values())

    @property
    def budget(self) -> int:
        """Return the number of trials, which by default is the size of the grid."""
        return self.trials or self.grid_size

    def values(self, seed: int, key_of: Callable[[Json], str] = fingerprint) -> list[Json]:
        """Return each trial's changes to the settings. `{}` is the settings as written.

        `key_of` gives the same text for changes that lead to the same settings. A larger budget
        repeats the trials of a smaller one, so raising it trains only the new ones.
        """
        if not self.trials:
            return self._grid()
        if 0 < self.grid_size <= _MAX_SHUFFLED:
            return self._from_grid(seed, self.trials, key_of)
        # Methods get the same draws for the settings that they share.
        return [{}] + [
            {
                key: axis.at(seeds.derive(seed, "search", key, number) % 2**53 / 2**53)
                for key, axis in self.space.items()
            }
            for number in range(1, self.trials)
        ]

    def _from_grid(self, seed: int, trials: int, key_of: Callable[[Json], str]) -> list[Json]:
        """Return the changes to the settings for at most `trials` trials of a grid search.

        The first is `{}`, the settings as written, unless the whole grid needs every trial. The
        grid's points follow in a random order. `key_of` tells which changes give the same settings.
        """
        grid = self._grid()
        shuffled = (grid[n] for n in seeds.generator(seed, "search").permutation(len(grid)))
        points: dict[str, Json] = {key_of({}): {}}
        for point in shuffled:
            if len(points) == trials < len(grid):
                break
            points.setdefault(key_of(point), point)
        chosen = list(points.values())
        if len(chosen) > trials:
            # The budget is just enough for the grid, and the written settings are not on it.
            chosen[0] = chosen.pop()
        return chosen

    def _grid(self) -> list[Json]:
        """List every combination of the values."""
        points = product(*(axis.choice for axis in self.space.values()))
        return [dict(zip(self.space, point, strict=True)) for point in points]
