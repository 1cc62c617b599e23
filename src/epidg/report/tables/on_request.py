"""The table that `epidg table` is asked for."""

from epidg import metrics
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.metrics.own_metrics import short_name
from epidg.plan.plan import Plan
from epidg.project import read_config
from epidg.report.results import Results
from epidg.report.table import Table
from epidg.report.tables.combined import combined_table
from epidg.report.tables.results_table import make_table
from epidg.settings import keyword


def table_of(names: list[str], metric: str, baseline: str, targets: bool) -> Table:
    """Make a table of each method's average score in each of the named studies.

    With `targets`, it shows the first study's score on each target instead. `metric` is as the user
    typed it. If it is empty, the studies' own is used, or accuracy if theirs differ.
    """
    config = read_config()
    studies = [Results(Plan.named(name, config)) for name in dict.fromkeys(names)]
    known = {name: name for name in metrics.TITLES}
    known |= {short_name(name): name for name in studies[0].plan.own_metrics}
    if metric and keyword(metric) not in known:
        raise UserError(f"--metric: unknown metric '{metric}'. {suggest(metric, known)}")
    metric = known.get(keyword(metric), "")
    needs_stored_metric = metric and metric not in metrics.FROM_ACCURACY
    for results in studies:
        if needs_stored_metric and any(
            metric not in score["metrics"] for _, score in results.scored
        ):
            raise UserError(
                f"Some scores of {results.plan.name} lack this metric. Score them again: "
                f"epidg run {results.plan.name} --forcerun evaluate"
            )
    if targets:
        return make_table(studies[0], metric=metric, baseline=baseline).with_methods_in_rows()
    if not metric:
        studies_metrics = {results.plan.metric for results in studies}
        metric = "accuracy" if len(studies_metrics) > 1 else studies_metrics.pop()
    return combined_table(studies, metric, baseline)
