"""Find the stored runs that no study plans. In doubt a run is kept, because training is costly."""

from contextlib import suppress
from pathlib import Path

from epidg.core.files import read_json, remove
from epidg.core.wording import join_truncated, plural
from epidg.errors import Unavailable, UserError
from epidg.plan.plan import Plan
from epidg.project import RESULTS, Config, study_files
from epidg.records.default_studies import STOCK_STUDIES
from epidg.records.records import CHECKPOINTS, Records, StoredRun, pointer_of, stored_runs
from epidg.study import variants
from epidg.study.extending import with_changes
from epidg.study.study import Study
from epidg.training.models import backbones


class Sweep:
    """Finds the runs and leftover files that `epidg clean` may delete."""

    def __init__(self, names: list[str], config: Config, force: bool = False) -> None:
        """Find the stored runs that no study plans any more, and the files that no run needs.

        Only the folders of the named studies are searched, or all if none is named. Nothing is
        deleted yet. With `force`, a run is not kept just because its data is missing or another
        study has an error.
        """
        self._config, self._force, self._files = config, force, study_files()
        self._plans: dict[tuple[str, str], list[Plan]] = {}
        self.runs: list[StoredRun] = []
        self.leftovers: list[Path] = []  # checkpoints, backbones and partial files
        self.notes: list[str] = []  # why something is kept
        stored = stored_runs()
        folders = {run.study for run in stored} | {folder.name for folder in CHECKPOINTS.glob("*")}
        if unknown := set(names) - folders - self._files.keys():
            raise UserError(f"There is no study '{unknown.pop()}', and no run of one by that name.")
        for folder in sorted(folders & set(names or folders)):
            try:
                self._sweep(folder, [run for run in stored if run.study == folder])
            except UserError as error:  # a typing error must not make every run look unplanned
                self.notes.append(f"Skipped {folder}: {error}")

    def delete(self) -> None:
        """Delete the runs and the leftover files that the sweep has found."""
        for path in [*self.leftovers, *(path for run in self.runs for path in files_of(run))]:
            _remove_with_empty_parents(path)

    def _sweep(self, folder: str, stored: list[StoredRun]) -> None:
        """Add the unneeded runs and files of one study's folder to those that may be deleted."""
        plans = self._plans_of(folder, folder) if folder in self._files else []
        if not plans:
            self.notes.append(
                f"{folder} has no study file. If you renamed it, rename {RESULTS / folder} too."
            )
        planned = {run for plan in plans for run in plan.runs}
        unplanned = [run for run in stored if run.id not in planned]
        if plans and not self._force:
            _refuse_absent_domains(plans[0], unplanned)
        self._note_variants(folder, plans, stored)
        unfinished = {run.id for plan in plans for run in Records(plan).unfinished()}
        if unplanned or not plans:
            for other, wanted in self._wanted_by_others(folder, unplanned).items():
                unfinished |= wanted
                if kept := [run for run in unplanned if run.id in wanted]:
                    self.notes.append(f"Kept {plural(len(kept), 'run')} of {folder} for {other}.")
            unplanned = [run for run in unplanned if run.id not in unfinished]
        self.runs += unplanned
        self.leftovers += _leftovers(folder, set(stored) - set(unplanned), unfinished)

    def _plans_of(self, name: str, folder: str) -> list[Plan]:
        """Return the plans of the study `name`, as if its results were in `results/<folder>`.

        The first is for the study as written. One follows for each `--set` that is recorded there.
        """
        if (name, folder) not in self._plans:
            document = Study.named(name, self._config).document
            if configured := name != folder and self._config.set.get(folder):
                document = with_changes(document, configured)
            plans = [Plan.of(Study(folder, document), self._config)]
            for file in variants.files_of(folder):
                try:
                    plans.append(Plan.of(variants.read(name, file), self._config))
                except UserError as error:
                    if name == folder:
                        raise UserError(
                            f"the `--set` in {file} no longer fits the study. Delete that file if "
                            f"its runs may go. {error}"
                        ) from None
            self._plans[name, folder] = plans
        return self._plans[name, folder]

    def _note_variants(self, folder: str, plans: list[Plan], stored: list[StoredRun]) -> None:
        """Add a note on each set of runs that is kept only because it was made with `--set`."""
        for file, plan in zip(variants.files_of(folder), plans[1:], strict=False):
            only_here = plan.runs.keys() - plans[0].runs.keys()
            if count := sum(run.id in only_here for run in stored):
                self.notes.append(
                    f"Kept {plural(count, 'run')} of {folder} with "
                    f"{', '.join(variants.changes_of(file))}. To drop them, delete {file}."
                )

    def _wanted_by_others(self, folder: str, runs: list[StoredRun]) -> dict[str, set[str]]:
        """Map each study but `folder` to the ids of the runs that it plans and still lacks.

        It lacks a run if the record or a score is missing, or a model that `runs` has. Such runs
        must not be deleted from `folder`, because that study can copy them.
        """
        with_model = {run.id for run in runs if run.weights.exists()}
        titles = set()  # of their datasets
        for run in runs:
            with suppress(OSError, UserError):  # it has failed, or its record is damaged
                titles.add(read_json(run.record)["dataset"])
        wanted: dict[str, set[str]] = {}
        for name in sorted(self._files.keys() - {folder}):
            records = [Records(plan, name) for plan in self._candidates(name, folder, titles)]
            wanted[name] = {
                run.id
                for copies in records
                for run in copies.plan.runs.values()
                if not copies.has(run)
                or copies.unscored(run)
                or (run.id in with_model and not (copies.has_model(run) or copies.is_spare(run)))
            }
        return wanted

    def _candidates(self, name: str, folder: str, titles: set[str]) -> list[Plan]:
        """Return the plans of the study `name` that might need runs from `results/<folder>`.

        If `folder` has no study file, `name` may be its new name, so it is also planned as if its
        results were there. `titles` are the titles of the datasets that the folder's runs used.
        """
        plans: list[Plan] = []
        with suppress(UserError):
            if not self._may_share_data(name, titles):
                return []
            plans += self._plans_of(name, name)
        if folder in self._files:
            return plans
        # A study is planned from its folder's records too, and a renamed one has left them behind.
        try:
            return plans + self._plans_of(name, folder)
        except Unavailable:  # the folder would have stood in for its own study's data
            return plans
        except UserError as error:
            if plans or self._force or name in STOCK_STUDIES or (RESULTS / name).exists():
                return plans
            raise UserError(
                f"it may have been renamed to {name}, which cannot be planned. Correct that, or "
                f"add --force. {error}"
            ) from None

    def _may_share_data(self, name: str, titles: set[str]) -> bool:
        """Return False if the study reads a benchmark whose title is not among `titles`.

        Such a study need not be planned, and planning every stock study would be slow.
        """
        study = Study.named(name, self._config)
        if not (titles and isinstance(study.source, str)):
            return True
        return study.dataset(self._config).title in titles


def _refuse_absent_domains(plan: Plan, unplanned: list[StoredRun]) -> None:
    """Raise UserError if these runs used a domain that the data now lacks.

    Otherwise a file that is moved away for a moment would make all runs of its study look
    unplanned.
    """
    used: set[str] = set()
    for file in (file for run in unplanned for file in run.record.parent.glob("*.json")):
        with suppress(UserError):
            record = read_json(file)
            used.update(record.get("data", []), filter(None, [record.get("target")]))
    if absent := sorted(used - plan.data.digests.keys()):
        raise UserError(
            f"it has runs on {join_truncated(absent)}, which {plan.dataset.title} now lacks. "
            "Put the data back, or add --force if it is gone for good."
        )


def _leftovers(folder: str, kept: set[StoredRun], unfinished: set[str]) -> list[Path]:
    """Return the checkpoints and backbones that no run needs, and the partial files."""
    checkpoints = {StoredRun(folder, run).checkpoint for run in unfinished}
    used = {backbones.file_for(run.weights) for run in kept if run.weights.exists()}
    frozen = (RESULTS / folder / "weights" / backbones.FOLDER).glob("*.safetensors")
    return [
        *(path for path in (CHECKPOINTS / folder).glob("*") if path not in checkpoints),
        *(file for file in frozen if file.resolve() not in used),
        *(RESULTS / folder).rglob(".*.partial"),
    ]


def files_of(run: StoredRun) -> list[Path]:
    """List the files and folders that a stored run may have."""
    return [run.record.parent, run.weights, pointer_of(run.weights), run.predictions]


def bytes_of(paths: list[Path]) -> int:
    """Return the total size of these files, and of the files directly in these folders."""
    files = (file for path in paths for file in (path, *path.glob("*")) if file.is_file())
    return sum(file.stat().st_size for file in files)


def _remove_with_empty_parents(path: Path) -> None:
    """Remove a path, and the folders above it that are then empty, up to `results/`."""
    remove(path)
    with suppress(OSError):
        for parent in path.parents[:-2]:
            parent.rmdir()
