"""`epidg clean`: list, and on request delete, the runs that no study plans any more."""

from contextlib import nullcontext

from epidg.core.files import remove
from epidg.core.wording import plural, size
from epidg.errors import UserError
from epidg.project import read_config, study_files
from epidg.records.unplanned import Sweep, bytes_of, files_of
from epidg.sharing import summaries
from epidg.workflow.cluster import orphans
from epidg.workflow.progress.launch_dir import LAUNCHES, sole_controller


def clean(studies: list[str], delete: bool, force: bool = False) -> None:
    """List the runs that no study plans any more, with their sizes. Delete them if asked."""
    with sole_controller() if delete else nullcontext():
        if delete and (ids := orphans.alive()):
            raise UserError(f"{orphans.describe(ids)} Wait for them, or scancel them.")
        sweep = Sweep(studies, read_config(), force)
        for note in sweep.notes:
            print(note)
        total = 0
        for run in sweep.runs:
            total += (taken := bytes_of(files_of(run)))
            print(f"{size(taken):>9}  {run.study}/{run.id}")
        if sweep.leftovers:
            total += (taken := bytes_of(sweep.leftovers))
            print(
                f"{size(taken):>9}  checkpoints and backbones that no run needs, and partial files"
            )
        if not (sweep.runs or sweep.leftovers):
            print("There is nothing to delete.")
        elif not delete:
            print(f"{plural(len(sweep.runs), 'run')}, {size(total)}. Add --delete to delete them.")
        else:
            sweep.delete()
            for study in {run.study for run in sweep.runs} - study_files().keys():
                summaries.discard(study)
            remove(LAUNCHES)
            print(f"Deleted {plural(len(sweep.runs), 'run')}, {size(total)}.")
