"""`epidg report`: tables, figures and the page from the runs that have finished so far."""

from epidg.project import PAGE, read_config, study_files
from epidg.records.default_studies import status_of
from epidg.report import outputs
from epidg.report.html import page
from epidg.report.overview import overview
from epidg.training import devices


def report(names: list[str]) -> None:
    config = read_config()
    accelerated = config.device != "cpu" and bool(devices.visible_gpus())
    standings = [status_of(name, config, accelerated, name in names) for name in study_files()]
    for study in standings:
        if study.error and study.name in names:
            raise study.error
    studies = [overview(study) for study in standings]
    for found in studies:
        started = found.results and (found.results.scored or found.results.failures)
        if found.results and (found.name in names if names else started):
            plan = found.results.plan
            plan.keep_data_out_of_git()
            outputs.write(found.results)
            runs = found.counts()
            print(f"{plan.folder / 'table.md'}: {runs['done']}/{runs['total']} runs")
    page.write(studies)
    print(PAGE)
