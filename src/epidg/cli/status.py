"""`epidg status`: print what is finished, running, failed or left out."""

import json
import textwrap

from epidg.core.files import FORMAT, Json
from epidg.workflow.progress import status
from epidg.workflow.progress.activity import Activity, describe

_SHOWN_FAILURES = 5


def show(as_json: bool) -> None:
    """Print each study's state and the running launch, as text or as JSON."""
    studies, activity = status.now()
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
    """Return the progress of the running launch as a dict, for `epidg status --json`.

    It has the numbers of runs, the seconds that are left, and a phrase on each running job.
    """
    return {
        "trained": activity.trained,
        "to_train": activity.to_train,
        "seconds_left": activity.seconds_left and round(activity.seconds_left),
        "jobs": [describe(report) for report in activity.running],
    }


def _print(study: Json, width: int) -> None:
    """Print a study's line, with its name padded to `width`, and its failures below."""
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
