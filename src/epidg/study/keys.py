"""The keys of a study file. The settings of single parts, like `split`, are defined with those."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, field_validator

from epidg.core.files import Json
from epidg.data.splits import SplitSettings
from epidg.evaluation.probe import ProbeSettings
from epidg.metrics import Metric
from epidg.resources import Resources
from epidg.settings import Names, Refused, Settings
from epidg.study.figures import Figures
from epidg.study.papers import Claim
from epidg.study.search import SearchSettings, Space

MAIN = "main"  # the table that is written as table.md


def _as_mapping(given: Any) -> Any:
    """Expand the short forms `[agg, erm]` and `{agg: , erm: }` into `{agg: {}, erm: {}}`."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    if isinstance(given, dict):
        return {name: {} if value is None else value for name, value in given.items()}
    return given


Network = Annotated[Json, BeforeValidator(lambda v: {"name": v} if isinstance(v, str) else v)]


class OwnPublished(Settings):
    """Published numbers that a user quotes beside a table's own."""

    source: str  # Where the figures are from, such as `Table 2 of Chen et al. 2012`.
    # For each column's label, its figures in percent: by the names of rows, and `average`.
    figures: dict[str, dict[str, float]] = Field(min_length=1)
    margin: PositiveFloat = 3  # How many points ours may differ by, and still reproduce a figure.


def _name_or_figures(given: Any) -> Any:
    """Parse `published` as a stock table's name, or else as the user's own numbers.

    Left to try both types, pydantic would report each mistake twice.
    """
    return given if isinstance(given, str) else OwnPublished.model_validate(given)


class TableEntry(Settings):
    """One entry under a study's `tables:`."""

    title: str = ""  # The table's heading.
    methods: Names = []  # The labels of the columns to show. By default all are shown.
    # The figures to quote: a table that comes with epidg, like `episodic/table3`, or your own.
    published: Annotated[str | OwnPublished, BeforeValidator(_name_or_figures)] = ""
    metric: Metric | None = None  # The metric that this table shows, if not the study's.
    # Rows that average several targets: each row's name, and patterns for its targets' names.
    groups: dict[str, Names] = {}
    # Show each target's samples, the pooled score and the worst target. `k_fold` always does.
    sizes: bool = False
    # With several single sources, whether to show a row for each pair of source and target.
    pairs: bool = False
    # The label of a MetaCNN column. The table then shows its parameters and FLOPs, and no
    # accuracies.
    cost: str = ""


class StudySettings(Settings):
    """The top-level keys of a study file."""

    format: PositiveInt = 1  # The version of the study file's format.
    extends: str = ""  # another study of the project, whose settings this one starts from
    title: str = ""  # The heading of the study's table.
    note: str = ""  # Text that begins the table's caption.
    dataset: Any  # The data: a benchmark's name, or `{path: ...}` for your own.
    # Which domains are trained on, and which are scored.
    protocol: Literal["leave_one_out", "single_source", "fixed", "transfer", "deploy", "k_fold"] = (
        "leave_one_out"
    )
    # With `protocol: k_fold`, the number of groups of domains that are held out in turn.
    folds: int = Field(5, ge=2)
    sources: Names = Field([], min_length=1)  # the only domains that may be trained on
    targets: Names = Field([], min_length=1)  # the only domains that are scored
    # How each domain is split into training, validation and test parts.
    split: SplitSettings = SplitSettings()
    network: Network  # The network that every method trains, unless the method's entry changes it.
    train: Json  # The training settings of every method, unless the method's entry changes them.
    # The random seeds. Each run is repeated for each, and a standard error needs two.
    seeds: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field([0], min_length=1)
    # The methods to compare, by label. Each is a column of the table.
    methods: Annotated[dict[str, Json], BeforeValidator(_as_mapping)] = Field(min_length=1)
    # A search of hyperparameters, which gives every method the same number of trials.
    search: SearchSettings | None = None
    # The metric that tables and claims show. Left out, it is accuracy, unless the sources' classes
    # are very unequal. It may be your own, from `metrics/<name>.py`.
    metric: Metric | None = None
    # The column that the others are tested against. By default AGG or ERM, or else the first.
    baseline: str = ""
    # With `protocol: transfer`, the settings of the linear SVM that is fitted to each target.
    probe: ProbeSettings = ProbeSettings()
    # The tables to write, by name. The one called `main` is table.md.
    tables: dict[
        str,
        Annotated[
            TableEntry, BeforeValidator(lambda v: {"methods": v} if isinstance(v, list) else v)
        ],
    ] = {}
    # Figures to draw in addition to the two that every study has.
    figures: Annotated[Figures, BeforeValidator(_as_mapping)] = Figures()
    claims: list[Claim] = []  # Statements that one column beats others. Each gets a verdict.
    # `first_seed` deletes the other seeds' models once they are scored. A new score then trains
    # them again.
    keep_weights: Literal["all", "first_seed"] = "all"
    # Runs that share a job on a cluster, or in a large sweep. By default up to 50 short ones, or
    # one long one.
    runs_per_job: int | None = Field(None, ge=1)
    # What jobs ask a cluster for, by rule: `prepare`, `features`, `train`, `evaluate`.
    resources: Resources = Resources()

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        """Return the seeds, or raise ValueError if one is given twice."""
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is given twice, and would count twice. Keep one.")
        return seeds

    @field_validator("tables")
    @classmethod
    def _file_names(cls, tables: dict[str, TableEntry]) -> dict[str, TableEntry]:
        """Return the tables, or raise Refused for an unfit name or a `cost` in the main table."""
        for name in tables:
            if not re.fullmatch(r"[a-z0-9_]{1,60}", name):
                raise Refused(name, "this names a file: use lower case, digits and `_` only.")
        if MAIN in tables and tables[MAIN].cost:
            raise Refused(MAIN, "the main table shows accuracies. Give `cost` a table of its own.")
        return tables


class Overrides(Settings):
    """The keys of a method's entry that are not the method's own settings."""

    method: str = ""  # The method's name, if the label is not its name.
    title: str = ""  # The column's name in tables and figures.
    train: Json = {}  # This column's changes to the study's `train`.
    network: Network = {}  # This column's changes to the study's `network`.
    # The method's own settings to search, and their values, as in `search.space`.
    search: Space = {}
    # For an ablation: the label of a searched column. This column takes that one's settings, with
    # the values that its search chose on the sources, and then applies its own.
    settings_from: str = ""
