"""Copy a run that another study of the project has finished, so that it is not trained again.

A run's name holds all that its weights depend on, so equal names are the same run. It is copied,
so that each study's folder can be shared or deleted on its own.
"""

import shutil
from pathlib import Path

from epidg.core.files import atomic
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.project import RESULTS
from epidg.records.records import Records, pointer_of
from epidg.training.models import backbones


def other_studies(plan: Plan) -> list[Records]:
    """Return a `Records` for each other study with results, to look for this plan's runs there.

    A run that another study has finished can be copied, and need not be trained again.
    """
    names = sorted(folder.parent.name for folder in RESULTS.glob("*/records"))
    return [Records(plan, name) for name in names if name != plan.name]


def study_with_same_run(run: Run, others: list[Records]) -> Records | None:
    """Return a study from which the run can be copied, or None. One with its model is preferred."""
    finished = [other for other in others if other.has(run) and _names_alike(other, run)]
    with_model = [other for other in finished if other.has_model(run)]
    without = [other for other in finished if other.is_tracked(run) or is_enough(other, run)]
    return next(iter(with_model + without), None)


def _names_alike(origin: Records, run: Run) -> bool:
    """Return True if the other study's features have the same names as this study's.

    The names are stored in the model, but are no part of the run's fingerprint.
    """
    names = origin.plan.data.schema.feature_names
    return (
        not names or (origin.domain(run, run.sources[0]) or {}).get("feature_names", names) == names
    )


def is_enough(origin: Records, run: Run) -> bool:
    """Return True if a run can be copied from the study `origin` without its model.

    That is so if all the run's scores are stored there, and no other run needs the model.
    """
    serves_another = any(user.run is not run for user in origin.plan.users_of[run.id])
    serves_another |= bool(origin.plan.built_from[run.id])
    return not (serves_another or origin.unscored(run))


def copy_run(plan: Plan, run: Run) -> bool:
    """Copy a run's record and model from another study. Return False if none has the run."""
    records = Records(plan)
    if not (origin := study_with_same_run(run, other_studies(plan))):
        return False
    if origin.has_model(run):
        origin.verify(run)
    records.forget(run)
    if origin.has_model(run) and (backbone := backbones.file_for(origin.weights(run))):
        copy = records.weights_folder / backbones.FOLDER / backbone.name
        if not copy.exists():
            _copy(backbone, copy)
    _copy(origin.weights(run), records.weights(run))
    _copy(pointer_of(origin.weights(run)), pointer_of(records.weights(run)))
    for source in run.sources:
        _copy(origin.domain_path(run, source), records.domain_path(run, source))
    _copy(origin.path(run), records.path(run))  # last, since it says that the run is finished
    print(f"{run.id} is copied from {origin.study}.", flush=True)
    return True


def copy_score(plan: Plan, evaluation: Evaluation) -> bool:
    """Copy a score from a study that has the very same models. Return False if none has it."""
    records, run, name = Records(plan), evaluation.run, evaluation.name
    for origin in other_studies(plan):
        if not origin.has(run, name):
            continue
        same_models = all(_has_same_model(origin, records, used) for used in evaluation.models)
        if same_models and origin.score(evaluation):
            _copy(origin.predictions(evaluation), records.predictions(evaluation))
            for domain in evaluation.reads:
                _copy(origin.domain_path(run, domain), records.domain_path(run, domain))
            _copy(origin.path(run, name), records.path(run, name))
            records.path(run, f"{name}.failed").unlink(missing_ok=True)
            for used in evaluation.models:
                records.drop_spare_weights(used)
            return True
    return False


def _has_same_model(origin: Records, records: Records, run: Run) -> bool:
    """Return True if two studies have the same record of a run, which names its model's checksum.

    Equal names are not enough here, since other hardware trains a slightly different model.
    """
    return origin.has(run) and origin.path(run).read_bytes() == records.path(run).read_bytes()


def _copy(source: Path, target: Path) -> None:
    """Copy a file atomically. Do nothing if it does not exist."""
    if source.exists():
        with atomic(target) as partial:
            shutil.copyfile(source, partial)
