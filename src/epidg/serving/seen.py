"""Which samples of new data a model has seen before: themselves, a resized copy or their group."""

from collections.abc import Iterator
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np

from epidg import stages
from epidg.core.files import read_json
from epidg.core.wording import plural
from epidg.data import leaks
from epidg.data.samples import Domain, name_key
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.records import trained_on
from epidg.records.records import StoredRun, stored_runs
from epidg.records.trained_on import TrainedOn
from epidg.stages.runtime import Runtime
from epidg.stages.training import split_of
from epidg.study import variants


def look_up(digest: str, project: Path | None) -> TrainedOn | None:
    """Return what the model with this digest was trained on, or None if the project cannot say."""
    if not project:
        return None
    if known := trained_on.read(project, digest):
        return known
    with chdir(project):
        for stored in stored_runs():
            with suppress(UserError):  # its study or its data may be gone
                if stored.record.exists() and read_json(stored.record)["weights_sha256"] == digest:
                    _split_again(stored, digest)
    return trained_on.read(project, digest)


def _split_again(stored: StoredRun, digest: str) -> None:
    """Record which samples a stored run was trained on, by repeating its study's split.

    This is needed for a benchmark's model, a model pulled from DVC, or one from an earlier release.
    """
    for plan in _plans_of(stored.study):
        if run := plan.runs.get(stored.id):
            inputs = [plan.input_of(run, source) for source in run.sources]
            stages.prepare(plan, Runtime(), inputs)
            trained_on.keep(plan, run, split_of(plan, run, frozen_features=False), digest)
            return


def _plans_of(study: str) -> Iterator[Plan]:
    """Yield the study's plan, and then the plan of each variant that was run with `--set`."""
    config = read_config()
    yield Plan.named(study, config)
    for file in variants.files_of(study):
        yield Plan.of(variants.read(study, file), config)


def copies(
    known: TrainedOn, hashes: np.ndarray, rows: np.ndarray | None, thumbnails: np.ndarray | None
) -> np.ndarray:
    """Return a flag for each new sample: True if it is a copy of a sample in `known`.

    Give the samples' `hashes`, and also their `rows` if they are a table, or their `thumbnails` if
    they are images.
    """
    sources = known.sources.values()
    is_copy = leaks.among(hashes, np.concatenate([source.hashes for source in sources]), rows)
    if thumbnails is not None:
        for source in sources:
            overlaps = leaks.of_images({"new": thumbnails, "source": source.thumbnails})
            is_copy |= overlaps.get(("new", "source"), False)
    return is_copy


def of_known_groups(known: TrainedOn, name: str, domain: Domain) -> tuple[np.ndarray, list[str]]:
    """Flag the samples of the domain `name` whose group, like a patient, is in `known`.

    Also return notes for the user on what could not be checked.
    """
    everywhere = set().union(*(source.groups for source in known.sources.values()))
    by_domain = {name_key(key): source.groups for key, source in known.sources.items()}
    groups = everywhere if known.groups_span_domains else by_domain.get(name_key(name), set())
    notes = []
    if everywhere and not any(domain.groups):
        notes.append(
            f"The training data had groups and {name} has none, so other samples of the same "
            "groups cannot be left out. Add the column of the groups."
        )
    shared_names = len(everywhere.intersection(domain.groups))
    if shared_names and not known.groups_span_domains and name_key(name) not in by_domain:
        notes.append(
            f"{name} shares the names of {plural(shared_names, 'group')} with the training data. "
            "They are scored, because each domain numbers its own groups. If these samples "
            "are from a source domain, add the column of the domains."
        )
    return np.array([group in groups for group in domain.groups]), notes
