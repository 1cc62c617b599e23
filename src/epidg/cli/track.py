"""`epidg track`: make finished work ready for `git commit` and `dvc push`."""

import subprocess
import sys

from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.project import read_config, study_files
from epidg.report.overview import overview
from epidg.runs.default_studies import STOCK_STUDIES, status_of
from epidg.sharing import pointers, summaries
from epidg.workflow.launch_dir import sole_controller


def run_for_sharing(arguments: list[str]) -> int:
    """Launch Snakemake. Whoever has a study of their own does not mean to share the examples."""
    if study_files().keys() - set(STOCK_STUDIES):
        arguments = [*arguments, "--config", "start_stock_studies=false"]
    return subprocess.call([sys.executable, "-m", "snakemake", *arguments])


def track_all() -> None:
    config = read_config()
    with sole_controller():
        new, refused = pointers.track()
        for name in study_files():
            if results := overview(status_of(name, config, accelerated=False)).results:
                summaries.write(results)
    print(f"Tracked {plural(new, 'new model')}. To share, commit with git and then `dvc push`.")
    if refused:
        raise UserError("\n".join(refused))
