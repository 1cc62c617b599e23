"""`epidg clean`: list, and on request delete, the runs that no study plans any more."""

from contextlib import nullcontext, suppress
from pathlib import Path

from epidg.core.files import read_json, remove
from epidg.core.wording import join_truncated, plural, size
from epidg.errors import UserError
from epidg.project import RESULTS, read_config, study_files
from epidg.runs.plan import Plan
from epidg.runs.records import CHECKPOINTS, Records, pointer_of, stored_runs
from epidg.sharing import summaries
from epidg.training import backbones
from epidg.workflow import orphans
from epidg.workflow.launch_dir import LAUNCHES, sole_controller


def clean(studies: list[str], delete: bool, force: bool = False) -> None:
    with sole_controller() if delete else nullcontext():
        if delete and (ids := orphans.alive()):
            raise UserError(f"{orphans.describe(ids)} Wait for them, or scancel them.")
        runs, leftovers = _unplanned(studies, force)
        total = 0
        for name, paths in runs.items():
            total += (taken := _bytes(paths))
            print(f"{size(taken):>9}  {name}")
        if leftovers:
            total += (taken := _bytes(leftovers))
            print(
                f"{size(taken):>9}  checkpoints and backbones that no run needs, and partial files"
            )
        if not (runs or leftovers):
            print("Every stored run is planned by a study.")
        elif not delete:
            print(f"{plural(len(runs), 'run')}, {size(total)}. Add --delete to delete them.")
        else:
            for path in [*leftovers, *(path for paths in runs.values() for path in paths)]:
                _remove_with_empty_parents(path)
            for study in {name.partition("/")[0] for name in runs} - study_files().keys():
                summaries.discard(study)
            remove(LAUNCHES)
            print(f"Deleted {plural(len(runs), 'run')}, {size(total)}.")


def _unplanned(studies: list[str], force: bool) -> tuple[dict[str, list[Path]], list[Path]]:
    config, files, stored = read_config(), study_files(), stored_runs()
    known = {run.study for run in stored} | {folder.name for folder in CHECKPOINTS.glob("*")}
    if unknown := set(studies) - known - files.keys():
        raise UserError(f"There is no study '{unknown.pop()}', and no run of one by that name.")
    runs: dict[str, list[Path]] = {}
    leftovers: list[Path] = []
    for study in sorted(known & set(studies or known)):
        try:
            plan = Plan.named(study, config) if study in files else None
        except UserError as error:  # a typing error must not make every run look unplanned
            print(f"Skipped {study}, which cannot be planned: {error}")
            continue
        if plan and not force and (absent := _absent_domains(plan)):
            print(
                f"Skipped {study}: it has runs on {join_truncated(absent)}, "
                f"which {plan.dataset.title} "
                "now lacks. Put the data back, or add --force if it is gone for good."
            )
            continue
        if not plan:
            print(f"{study} has no study file. If you renamed it, rename {RESULTS / study} too.")
        for run in stored:
            if run.study == study and not (plan and run.id in plan.runs):
                paths = [run.record.parent, run.weights, pointer_of(run.weights), run.predictions]
                runs[f"{study}/{run.id}"] = paths
        records = Records(plan) if plan else None
        wanted = {records.checkpoint(run) for run in records.unfinished()} if records else set()
        leftovers += [path for path in (CHECKPOINTS / study).glob("*") if path not in wanted]
        kept = (run for run in stored if run.study == study and f"{study}/{run.id}" not in runs)
        used = {backbones.file_for(run.weights) for run in kept if run.weights.exists()}
        frozen = (RESULTS / study / "weights" / backbones.FOLDER).glob("*.safetensors")
        leftovers += [file for file in frozen if file.resolve() not in used]
        leftovers += (RESULTS / study).rglob(".*.partial")
    return runs, leftovers


def _absent_domains(plan: Plan) -> list[str]:
    """A file that is away for a moment would make every run of its study look unplanned."""
    used: set[str] = set()
    for file in (plan.folder / "records").glob("*/*/seed*/*.json"):
        if file.parent.relative_to(plan.folder / "records").as_posix() not in plan.runs:
            with suppress(UserError):
                record = read_json(file)
                used.update(record.get("data", []), filter(None, [record.get("target")]))
    return sorted(used - plan.data.digests.keys())


def _bytes(paths: list[Path]) -> int:
    files = (file for path in paths for file in (path, *path.glob("*")) if file.is_file())
    return sum(file.stat().st_size for file in files)


def _remove_with_empty_parents(path: Path) -> None:
    remove(path)
    with suppress(OSError):
        for parent in path.parents[:-2]:
            parent.rmdir()
