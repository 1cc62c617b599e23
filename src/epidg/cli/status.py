"""`epidg status`."""

import json
import textwrap

from epidg.core.files import FORMAT, Json
from epidg.project import read_config, study_files
from epidg.records.default_studies import status_of
from epidg.report.overview import overview
from epidg.training import devices
from epidg.workflow.progress.activity import Activity, ProgressReader, describe
from epidg.workflow.progress.launch_dir import LaunchDir

_SHOWN_FAILURES = 5


def show(as_json: bool) -> None:
    config, folder = read_config(), LaunchDir.running()
    activity = ProgressReader(folder).now() if folder else None
    accelerated = config.device != "cpu" and bool(devices.visible_gpus())
    studies = []
    for name in study_files():
        found = overview(status_of(name, config, accelerated))
        active = [r.run for r in activity.running if r.study == name] if activity else []
        launched = bool(folder and name in folder.snapshot["studies"]) and found.state != "done"
        failures = found.results.failures if found.results else {}
        studies.append(
            {
                "name": name,
                "state": "running" if launched else found.state,
                "reason": "" if launched else found.reason,
                "command": found.command,
                "runs": found.counts(frozenset(active)),
                "failures": {run: why for run, why in failures.items() if run not in active},
            }
        )
    if as_json:
        launch = activity and _launch(activity)
        print(json.dumps({"format": FORMAT, "launch": launch, "studies": studies}, indent=2))
        return
    width = max((len(study["name"]) for study in studies), default=0)
    for study in studies:
        _print(study, width)
    if activity:
        print(f"\nRunning: {activity}")


def _launch(activity: Activity) -> Json:
    return {
        "trained": activity.trained,
        "to_train": activity.to_train,
        "seconds_left": activity.seconds_left and round(activity.seconds_left),
        "jobs": [describe(report) for report in activity.running],
    }


def _print(study: Json, width: int) -> None:
    runs = study["runs"]
    counts = [f"{runs['done']}/{runs['total']} runs"] if runs["total"] else []
    counts += [f"{runs[kind]} {kind}" for kind in ("running", "failed") if runs[kind]]
    print(f"{study['name']:<{width}}  {study['state']:<10}  {', '.join(counts)}".rstrip())
    failures = [f"{run}: {why}" for run, why in study["failures"].items()]
    details = failures[:_SHOWN_FAILURES] or [study["reason"]]
    if len(failures) > _SHOWN_FAILURES:
        details.append("... and more: `epidg status --json` lists them all.")
    if study["state"] in ("left out", "failed", "unfinished"):
        details.append(f"Run it with: {study['command']}")
    if text := "\n".join(filter(None, details)):
        print(textwrap.indent(text, "    "))
