"""`epidg track`: make finished work ready for `git commit` and `dvc push`."""

import shlex
from collections.abc import Collection
from pathlib import Path

from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.project import read_config, study_files
from epidg.records.default_studies import STOCK_STUDIES, status_of
from epidg.report.overview import overview
from epidg.sharing import pointers, summaries
from epidg.workflow import child_launch
from epidg.workflow.progress.launch_dir import sole_controller


def run_for_sharing(arguments: list[str]) -> int:
    """Launch Snakemake, and return its exit status.

    If the project has a study of its own, no stock study is started, because the user does not mean
    to share the examples.
    """
    if study_files().keys() - set(STOCK_STUDIES):
        arguments = [*arguments, "--config", "start_stock_studies=false"]
    with child_launch.started("snakemake", *arguments) as launch:
        return launch.wait()


def track_all(named: Collection[Path] = ()) -> None:
    """Give each finished model a DVC pointer, and write the studies' files for `dvc metrics`.

    A model that contains training samples, such as a nearest-neighbour model, is tracked only if
    its file or folder is in `named`.
    """
    config = read_config()
    with sole_controller():
        tracking = pointers.track(named)
        for name in study_files():
            if results := overview(status_of(name, config, accelerated=False)).results:
                results.plan.keep_data_out_of_git()
                summaries.write(results)
    new = plural(len(tracking.new), "new model")
    print(f"Tracked {new}. To share, commit with git and then `dvc push`.")
    if tracking.held_back:
        print(
            f"Did not track {plural(len(tracking.held_back), 'model')}, because a "
            "nearest-neighbour or kernel model holds its training samples. If all who can read "
            "the remote may see the data, name such a model or its folder:"
        )
        for folder in sorted({model.parents[1] for model in tracking.held_back}):
            print(f"  epidg track {shlex.quote(str(folder))}")
    if tracking.refused:
        raise UserError("\n".join(tracking.refused))
