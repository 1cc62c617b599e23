"""Check the figures, tables and claims that a study asks for."""

from itertools import permutations

from epidg.core.wording import suggest
from epidg.data.kinds import SampleKind
from epidg.data.samples import name_key
from epidg.settings import Place, Refused
from epidg.study.keys import OwnPublished, TableEntry
from epidg.study.papers import published_tables
from epidg.study.protocols import Splits, grouped
from epidg.study.study import Study


def check_figures(study: Study, splits: Splits) -> None:
    """Raise UserError if a figure needs what the study lacks, or fails its own check."""
    targets = sorted({target for targets in splits.values() for target in targets})
    for name, figure in study.settings.figures.requested().items():
        place = ("figures", name)
        if study.search and not figure.allows_search:
            raise study.error(
                place,
                "this figure is of one setting, not of a search. Copy the chosen settings into a "
                "study of their own.",
            )
        if figure.needs_shared_classes and not study.protocol.shares_classes:
            raise study.error(place, "this figure needs shared classes. Remove it.")
        if figure.needs_unseen_target and not study.protocol.has_target:
            raise study.error(place, "this figure needs a target. Remove it.")
        try:
            figure.check(study.by_label, targets)
        except Refused as refusal:
            raise study.error((*place, refusal.key), str(refusal)) from None


def check_tables_and_claims(study: Study, kind: SampleKind, domains: list[str]) -> None:
    """Raise UserError if a table, a claim or `baseline` names something that does not exist.

    A claim is a comparison that the study wants judged, such as "Epi-FCR beats AGG".
    """
    for name, table in study.settings.tables.items():
        for label in table.methods:
            study.method_labelled(label, ("tables", name))
        place = ("tables", name, "cost")
        if table.cost and not study.method_labelled(table.cost, place).kind.adds_blocks:
            raise study.error(place, f"{table.cost} has no BoMF block. Name a metacnn column.")
        for row, patterns in table.groups.items():
            if not grouped(domains, patterns):
                hint = suggest("".join(patterns[:1]), domains)
                raise study.error(("tables", name, "groups", row), f"no domain matches. {hint}")
        if isinstance(table.published, OwnPublished):
            _check_quoted_numbers(study, table, ("tables", name, "published"), kind, domains)
        elif table.published and table.published not in published_tables():
            hint = suggest(table.published, published_tables())
            raise study.error(("tables", name, "published"), f"no such table. {hint}")
    keys = [column.key for column in study.protocol.columns(kind)]
    if (baseline := study.settings.baseline) and baseline not in keys:
        raise study.error(["baseline"], f"no column '{baseline}'. {suggest(baseline, keys)}")
    for number, claim in enumerate(study.settings.claims):
        for key in (key for better, rest in claim.beats.items() for key in (better, *rest)):
            if key not in keys:
                raise study.error(("claims", number), f"no column '{key}'. {suggest(key, keys)}")


def _check_quoted_numbers(
    study: Study, table: TableEntry, place: Place, kind: SampleKind, domains: list[str]
) -> None:
    """Raise UserError if a table quotes published numbers for a column or a row that it lacks."""
    assert isinstance(table.published, OwnPublished)
    if table.cost:
        raise study.error(place, "a table of costs cannot quote accuracies. Remove one of the two.")
    keys = [column.key for column in study.protocol.columns(kind)]
    rows = [*(table.groups or domains), "average"]
    if table.pairs:
        rows += [f"{source} → {target}" for source, target in permutations(domains, 2)]
    for key, figures in table.published.figures.items():
        if key not in keys:
            raise study.error((*place, "figures", key), f"no such column. {suggest(key, keys)}")
        for row in figures:
            if name_key(row) not in map(name_key, rows):
                raise study.error(
                    (*place, "figures", key, row), f"no such row. {suggest(row, rows)}"
                )
