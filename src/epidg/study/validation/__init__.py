"""Refuse a study whose parts are each valid, but do not fit together or do not fit the data."""

from epidg.data.dataset import Identity
from epidg.data.own import OwnSettings
from epidg.study.protocols import Splits
from epidg.study.study import MAX_RUNS, Study
from epidg.study.validation.labels import check_spelling
from epidg.study.validation.methods import check_methods
from epidg.study.validation.outputs import check_figures, check_tables_and_claims
from epidg.study.validation.search import check_search


def validate(study: Study, splits: Splits, data: Identity) -> None:
    """Raise UserError at the first part of a study that does not fit its data or the rest."""
    kind, domains = data.sample_kind, list(data.digests)
    refuse_too_many(study, splits)
    if "folds" in study.settings.model_fields_set and study.settings.protocol != "k_fold":
        raise study.error(["folds"], "this is for `protocol: k_fold`. Set that, or remove it.")
    if study.search:
        check_search(study, study.search)
    check_methods(study, splits, data)
    if not study.settings.split.validates:
        _check_without_validation(study)
    if isinstance(study.source, OwnSettings) and study.protocol.shares_classes:
        check_spelling(study, study.source, data.counts)
    check_figures(study, splits)
    check_tables_and_claims(study, kind, domains)


def refuse_too_many(study: Study, splits: Splits) -> None:
    """Raise UserError if the study has more than MAX_RUNS runs. They are counted, not listed."""
    specs = study.specs + [spec.member for spec in study.specs if spec.member]
    trials = sum(spec.search.budget if spec.search else 1 for spec in specs)
    trainings = len(splits)
    if study.leaves_sources_out:
        trainings += sum(len(sources) for sources in splits)
    runs = trials * trainings * len(study.settings.seeds)
    if runs > MAX_RUNS:
        raise study.error(
            ["search", "trials"] if study.search else ["seeds"],
            f"the study has {runs:,} runs, over the limit of {MAX_RUNS:,}. "
            "Use fewer seeds, methods, targets or trials, or split it into several studies.",
        )


def _check_without_validation(study: Study) -> None:
    """For a study whose `split` keeps no validation data, raise UserError if anything needs some.

    A search needs it, as do the protocols `deploy` and `transfer`, and some figures.
    """
    needs = {
        "a search": study.search,
        "`protocol: deploy`": not study.protocol.has_target,
        "`protocol: transfer`": not study.protocol.shares_classes,
    }
    for name, analysis in study.analyses.items():
        needs[f"the figure `{name}`"] = analysis.needs_sources
    for what, asked in needs.items():
        if asked:
            raise study.error(["split"], f"{what} needs validation data. Use another `split`.")
