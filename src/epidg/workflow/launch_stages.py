"""The stages that only a launch needs. The others, such as `train`, are in `epidg.stages`."""

import logging
from pathlib import Path

from epidg.plan.plan import Plan
from epidg.project import study_files
from epidg.records.default_studies import StudyStatus, never_run, status_of
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.sharing import pointers
from epidg.stages.runtime import Runtime
from epidg.workflow.progress.launch_dir import LaunchDir


def pull(plan: Plan, runtime: Runtime, models: list[Path]) -> None:
    """Fetch models with DVC. A failure is only a warning, since not every score needs them."""
    runtime.progress("pulling models with DVC", 0, 0)
    if failure := pointers.pull(models):
        logging.getLogger("epidg").warning("`dvc pull` failed: %s", failure)


def table(plan: Plan, runtime: Runtime) -> None:
    """Write a study's results, tables and figures."""
    from epidg.report import outputs  # It imports pandas and matplotlib, which is slow.

    runtime.progress("writing the table", 0, 0)
    outputs.write(Results(plan))


def page(folder: LaunchDir, runtime: Runtime) -> None:
    """Write results/index.html, which shows all studies.

    This launch's studies are shown with the settings that they had when it started.
    """
    from epidg.report.html.page import write

    runtime.progress("writing the page", 0, 0)
    config, studies = folder.config, []
    for name in study_files():
        if name in folder.snapshot["studies"]:
            studies.append(StudyStatus(name, folder.plan(name)))
        else:
            accelerated = folder.snapshot["accelerated"]
            studies.append(never_run(name, config) or status_of(name, config, accelerated))
    write([overview(study) for study in studies])
