"""Log a run's settings, curves and scores to MLflow. An error there never fails the run."""

import logging
import os
import re
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from epidg.core import locks
from epidg.core.files import fingerprint
from epidg.errors import UserError
from epidg.metrics.own_metrics import short_name
from epidg.plan.plan import Plan
from epidg.plan.runs import Evaluation, Run
from epidg.project import SCRATCH
from epidg.records.record_types import curve_points, flat_settings
from epidg.records.records import Records

Point = tuple[int, str, float]  # a step, a curve's name and its value


def require_extra() -> None:
    """Raise UserError if MLflow is not installed."""
    if not find_spec("mlflow"):
        raise UserError("`mlflow` needs its extra. In epidg's checkout: pip install '.[mlflow]'")


def log_run(uri: str, plan: Plan, run: Run) -> None:
    """Log a finished run's settings and curves to the MLflow store at `uri`."""
    _tolerating(uri, lambda client: _run_id(client, plan, run))


def log_score(uri: str, plan: Plan, evaluation: Evaluation) -> None:
    """Log an evaluation's metrics to the MLflow store at `uri`."""
    score = Records(plan).score(evaluation)
    if not score or "accuracy" not in score:
        return
    scorer = "" if evaluation.scorer == "accuracy" else f"{evaluation.scorer}/"
    values = {"accuracy": score["accuracy"], **score["metrics"]}
    points = [
        (0, f"{evaluation.target}/{scorer}{short_name(metric)}", value)
        for metric, value in values.items()
        if value is not None
    ]
    _tolerating(uri, lambda client: _log(client, _run_id(client, plan, evaluation.run), points))


def _tolerating(uri: str, work: Callable[[Any], object]) -> None:
    """Call `work` with an MLflow client. If that fails, log a warning and carry on."""
    # MLflow would wait for minutes on a server that is down.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "10")
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_ALLOW_FILE_STORE", "true")
    try:
        from mlflow import MlflowClient

        # Two jobs must not both create a local store.
        with locks.waiting_for(SCRATCH / "mlflow.lock", "writing to MLflow"):
            work(MlflowClient(uri))
    except Exception as error:  # a store or a server can fail in any way
        logging.getLogger("epidg").warning(
            "MLflow could not be written to (%s). The runs and their records are complete.",
            type(error).__name__,  # its message may hold the address's password
        )


def _run_id(client: Any, plan: Plan, run: Run) -> str:
    """Return the id of a model's MLflow run. If there is none, create it with its curves."""
    from mlflow.entities import Param

    record = Records(plan).read(run)
    assert record
    experiment = client.get_experiment_by_name(plan.name)
    experiment_id = experiment.experiment_id if experiment else client.create_experiment(plan.name)
    model = fingerprint([run.id, record["weights_sha256"]])
    if existing := client.search_runs([experiment_id], f"tags.model = '{model}'", max_results=1):
        return str(existing[0].info.run_id)
    run_id = client.create_run(experiment_id, tags={"model": model}, run_name=run.id).info.run_id
    settings = {"method": run.spec.label, "sources": "+".join(run.sources), "seed": run.seed}
    params = [
        Param(key, str(value)[:6000]) for key, value in (settings | flat_settings(record)).items()
    ]
    client.log_batch(run_id, params=params)
    _log(client, run_id, [point for point in curve_points(record) if point[2] is not None])
    client.set_terminated(run_id)
    return str(run_id)


def _log(client: Any, run_id: str, points: list[Point]) -> None:
    """Add these points to the metrics of an MLflow run."""
    from mlflow.entities import Metric

    now = int(1000 * time.time())
    # MLflow refuses a name with other characters, which a domain's may have.
    named = [
        Metric(re.sub(r"[^\w/.-]|\.\.", "_", name), value, now, step)
        for step, name, value in points
    ]
    client.log_batch(run_id, metrics=named)
