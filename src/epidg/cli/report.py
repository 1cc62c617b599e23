"""`epidg report`: tables, figures and the page from the runs that have finished so far."""

from epidg.project import PAGE, read_config, study_files
from epidg.records.default_studies import status_of
from epidg.report import outputs
from epidg.report.html import page
from epidg.report.overview import overview
from epidg.training import devices


def report(names: list[str]) -> None:
    """Write the tables and figures of the named studies, and then results/index.html.

    If no study is named, do so for every study that has a score or a failed run.
    """
    config = read_config()
    accelerated = config.device != "cpu" and bool(devices.visible_gpus())
    statuses = [status_of(name, config, accelerated, name in names) for name in study_files()]
    for study in statuses:
        if study.error and study.name in names:
            raise study.error
    summaries = [overview(study) for study in statuses]
    for summary in summaries:
        started = summary.results and (summary.results.scored or summary.results.failures)
        if summary.results and (summary.name in names if names else started):
            plan = summary.results.plan
            plan.keep_data_out_of_git()
            outputs.write(summary.results)
            runs = summary.counts()
            print(f"{plan.folder / 'table.md'}: {runs['done']}/{runs['total']} runs")
    page.write(summaries)
    print(PAGE)
