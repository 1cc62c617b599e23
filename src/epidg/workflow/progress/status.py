"""How far each study is, and what a running launch is doing, for `epidg status`."""

from epidg.core.files import Json
from epidg.project import read_config, study_files
from epidg.records.default_studies import status_of
from epidg.report.overview import overview
from epidg.training import devices
from epidg.workflow.progress.activity import Activity, ProgressReader
from epidg.workflow.progress.launch_dir import LaunchDir


def now() -> tuple[list[Json], Activity | None]:
    """Return a summary of each study, and the progress of the running launch or else None.

    A summary holds the study's state, its counts of runs, and its failures.
    """
    config, folder = read_config(), LaunchDir.running()
    activity = ProgressReader(folder).now() if folder else None
    accelerated = config.device != "cpu" and bool(devices.visible_gpus())
    studies = []
    for name in study_files():
        summary = overview(status_of(name, config, accelerated))
        active = [r.run for r in activity.running if r.study == name] if activity else []
        launched = bool(folder and name in folder.snapshot["studies"]) and summary.state != "done"
        failures = summary.results.failures if summary.results else {}
        studies.append(
            {
                "name": name,
                "state": "running" if launched else summary.state,
                "reason": "" if launched else summary.reason,
                "command": summary.command,
                "runs": summary.counts(frozenset(active)),
                "failures": {run: why for run, why in failures.items() if run not in active},
            }
        )
    return studies, activity
