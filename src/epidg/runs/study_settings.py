"""The keys of a study file. Each part of the pipeline owns its settings; these compose them."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt, field_validator

from epidg.core.files import Json
from epidg.core.resources import Resources
from epidg.core.settings import Names, Refused, Settings
from epidg.data.splits import SplitSettings
from epidg.evaluation.atoms import AtomsSettings
from epidg.evaluation.probe import ProbeSettings
from epidg.evaluation.routing import RoutingSettings
from epidg.evaluation.weight_noise import NoiseSettings
from epidg.runs.papers import Claim
from epidg.runs.search import SearchSettings, Space
from epidg.training.metrics import Metric

MAIN = "main"  # the table that is written as table.md


def _as_mapping(given: Any) -> Any:
    """`[agg, epi_fcr]` and `{agg: , epi_fcr: }` are short for `{agg: {}, epi_fcr: {}}`."""
    names = [given] if isinstance(given, str) else given
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return {name: {} for name in names}
    if isinstance(given, dict):
        return {name: {} if value is None else value for name, value in given.items()}
    return given


Network = Annotated[Json, BeforeValidator(lambda v: {"name": v} if isinstance(v, str) else v)]


class TableEntry(Settings):
    title: str = ""  # its heading
    methods: Names = []  # all of them if empty
    published: str = ""  # the published table to quote, like `episodic/table3`
    metric: Metric | None = None  # in place of the study's
    groups: dict[str, Names] = {}  # a row, and patterns for the targets that it averages
    # Show each target's samples, the pooled score and the worst target. `k_fold` always does.
    sizes: bool = False
    pairs: bool = False  # with several single sources: a row for each source and target
    cost: str = ""  # in place of accuracies, the parameters and FLOPs of this MetaCNN column


class Selected(Settings):
    """The MetaCNN supplement's Figure 1."""

    methods: Names = Field(min_length=1)  # columns of `metacnn` that differ in `selected`
    baseline: str = ""  # the column without the block


class Confusion(Settings):
    methods: Names = []  # by default, the first four columns


class Style(Settings):
    # For the columns in order, like `"#0072b2"`.
    colours: list[Annotated[str, Field(pattern=r"^#[0-9a-fA-F]{6}$")]] = []
    font_size: float = Field(9, ge=4, le=24)  # in points


class Figures(Settings):
    routing: RoutingSettings | None = None  # the Episodic paper's Figure 5
    weight_noise: NoiseSettings | None = None  # its Figure 6
    selected: Selected | None = None  # the MetaCNN supplement's Figure 1
    atoms: AtomsSettings | None = None  # its Figure 2
    confusion: Confusion | None = None  # confusion matrices
    style: Style = Style()  # of all figures


class StudySettings(Settings):
    format: PositiveInt = 1  # of the study file
    extends: str = ""  # another study of the project, whose settings this one starts from
    title: str = ""  # the table's heading
    note: str = ""  # the start of its caption
    dataset: Any  # a benchmark's name, or `{path: ...}`
    # Which domains are trained on, and which are scored.
    protocol: Literal["leave_one_out", "single_source", "fixed", "transfer", "deploy", "k_fold"] = (
        "leave_one_out"
    )
    folds: int = Field(5, ge=2)  # with `k_fold`: the groups of domains that are held out in turn
    sources: Names = Field([], min_length=1)  # the only domains that may be trained on
    targets: Names = Field([], min_length=1)  # the only domains that are scored
    split: SplitSettings = SplitSettings()  # each domain's parts
    network: Network  # for every method
    train: Json  # for every method
    # A standard error needs two.
    seeds: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field([0], min_length=1)
    # The columns, by label.
    methods: Annotated[dict[str, Json], BeforeValidator(_as_mapping)] = Field(min_length=1)
    search: SearchSettings | None = None  # of hyperparameters
    metric: Metric = "accuracy"  # what tables and claims show
    # The column that the others are tested against. By default AGG or ERM, or else the first.
    baseline: str = ""
    probe: ProbeSettings = ProbeSettings()  # for `protocol: transfer`
    # By name. `main` is table.md.
    tables: dict[
        str,
        Annotated[
            TableEntry, BeforeValidator(lambda v: {"methods": v} if isinstance(v, list) else v)
        ],
    ] = {}
    # Those beyond the ones that every study has.
    figures: Annotated[Figures, BeforeValidator(_as_mapping)] = Figures()
    claims: list[Claim] = []  # to get a verdict on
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
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is given twice, and would count twice. Keep one.")
        return seeds

    @field_validator("tables")
    @classmethod
    def _file_names(cls, tables: dict[str, TableEntry]) -> dict[str, TableEntry]:
        for name in tables:
            if not re.fullmatch(r"[a-z0-9_]{1,60}", name):
                raise Refused(name, "this names a file: use lower case, digits and `_` only.")
        if MAIN in tables and tables[MAIN].cost:
            raise Refused(MAIN, "the main table shows accuracies. Give `cost` a table of its own.")
        return tables


class Overrides(Settings):
    """The keys of a method's entry that are not the method's own settings."""

    method: str = ""  # its name, if the label is not
    title: str = ""  # its name in tables and figures
    train: Json = {}  # changes to the study's
    network: Network = {}  # changes to the study's
    search: Space = {}  # its own settings to search, and their values, as in `search.space`
