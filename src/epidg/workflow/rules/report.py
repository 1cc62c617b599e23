"""The rules `table` and `page`, and the targets `all`, `built_in` and `prepared`."""

from pathlib import Path
from typing import Any

from snakemake.io import ancient, report

from epidg.project import PAGE, study_files
from epidg.records.default_studies import never_run
from epidg.report import stamps
from epidg.report.overview import overview
from epidg.report.results import Results
from epidg.workflow import launch_stages, snakemake_patches
from epidg.workflow.launch import Launch
from epidg.workflow.packs import MAX_JOBS, Packs
from epidg.workflow.progress import terminal
from epidg.workflow.progress.reports import Task
from epidg.workflow.rules.base import Rule, Wildcards, input_files, input_function

_OUTPUTS_OF_TABLE = ("table.md", "figures/targets.png", "figures/curves.png")


class Table(Rule):
    """Writes one study's tables and figures. Its inputs make Snakemake plan the study's jobs."""

    stage = staticmethod(launch_stages.table)

    def __init__(self, launch: Launch) -> None:
        """Set up the rule that writes a study's tables, with no postponed jobs planned yet."""
        super().__init__(launch)
        self._resumed: set[tuple[str, Path]] = set()  # each study's finished checkpoints

    @input_function
    def scores(self, wildcards: Wildcards) -> list[str]:
        """Divide the study's remaining work among jobs, and return the scoring jobs' outputs."""
        launch, work = self.launch, self.launch.work(wildcards.study)
        plan, records, results = work.plan, work.records, Results(work.plan)
        if plan.name not in launch.packs:
            terminal.announce(work, len(launch.held(plan)))
            launch.packs[plan.name] = Packs(launch.folder, launch.machine)
            launch.packs[plan.name].add(work)
        is_stale = bool(work.to_score or results.damaged or not stamps.is_current(results))
        files = set(launch.packs[plan.name].scoring)
        # To plan the jobs of finished runs only takes time, unless the graph is to be shown.
        if launch.request.only_shows or (is_stale and len(plan.evaluations) <= MAX_JOBS):
            for e in plan.evaluations:
                is_untouched = all(run.id not in work.to_score for run in e.models)
                if is_untouched and records.has(e.run, e.name):
                    files.add(records.path(e.run, e.name))
        if is_stale:
            snakemake_patches.force(launch.workflow, plan.folder / "table.md")
        return input_files(sorted(files), needed=is_stale)

    @input_function
    def later_scores(self, wildcards: Wildcards) -> list[str]:
        """Return the outputs of the jobs that can only be planned after others have ended.

        Such jobs do what a killed launch's Slurm jobs have left undone, or run the ablations that
        use the result of a search.
        """
        launch, study, waited = self.launch, wildcards.study, []
        if launch.held(launch.work(study).plan):
            waited += self._plan_rest(study, launch.rules.checkpoint("orphans"))
        if launch.packs[study].searching:
            waited += self._plan_rest(study, launch.rules.checkpoint("searched", study=study))
        if not waited:
            return []
        packs = launch.packs[study]
        return input_files([*waited, *packs.training.values(), *packs.scoring])

    @input_function
    def searches(self, wildcards: Wildcards) -> list[str]:
        """Return the outputs of the hyperparameter search jobs that must end before the ablations.

        The ablations are trained with the best settings that those jobs find.
        """
        return input_files(self.launch.packs[wildcards.study].searching)

    def _plan_rest(self, study: str, checkpoint: Any) -> list[Path]:
        """Plan the study's jobs that had to wait for this Snakemake checkpoint, which has ended.

        They waited for a hyperparameter search, or for the Slurm jobs of a killed launch. Return
        the checkpoint's output file in a list.
        """
        launch, output = self.launch, Path(checkpoint.output[0])
        if (study, output) not in self._resumed:
            self._resumed.add((study, output))
            work = launch.work(study)
            rest = work.rest()
            launch.packs[study].add(rest)
            launch.works[study] = work.joined_with(rest)
            launch.folder.save_packs()
        return [output]

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return one task, which writes the study's tables and figures."""
        return [Task(wildcards.study)]


class Page(Rule):
    """Writes results/index.html."""

    stage = staticmethod(launch_stages.page)

    @input_function
    def tables(self, wildcards: Wildcards) -> list[str]:
        """Return the path of table.md for each study in this launch, as the page's inputs.

        Also make Snakemake write the page, results/index.html, again if it is outdated.
        """
        tables, request, studies = _tables_of(self.launch), self.launch.request, []
        for name in study_files():
            unread = None if name in request.plans else never_run(name, request.config)
            studies.append(overview(unread or request.status(name)))
        if not stamps.page_is_current(studies):
            snakemake_patches.force(self.launch.workflow, PAGE)
        return tables

    @input_function
    def further_files(self, wildcards: Wildcards) -> list[str]:
        """Return the tables and figures that only some studies have, for Snakemake's `--report`."""
        if not self.launch.request.only_shows:
            return []
        return [
            report(ancient(str(work.plan.folder / name)), category=work.plan.name)
            for work in self.launch.covered
            for name in stamps.written(work.plan)
            if name.endswith((".md", ".png")) and name not in _OUTPUTS_OF_TABLE
            if (work.plan.folder / name).exists()
        ]

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return one task, which writes results/index.html for all studies."""
        return [Task("")]


class Targets(Rule):
    """The rules that only ask for files, and have no work of their own."""

    @input_function
    def tables(self, wildcards: Wildcards) -> list[str]:
        """Return the table of each study in this launch."""
        return _tables_of(self.launch)

    @input_function
    def prepared(self, wildcards: Wildcards) -> list[str]:
        """Return the files that the target `prepared` makes, so that training needs no download.

        They are the decoded data and the pretrained weights that the remaining work reads, and the
        outputs of the jobs that pull models from DVC.
        """
        files: list[Path] = []
        for work in self.launch.covered:
            files += [needed.prepared for needed in work.inputs if needed.needs_preparing]
            files += work.pretrained
            if work.to_pull:
                files.append(self.launch.folder.flags / "pulled" / work.plan.name)
        return input_files(files)


def _tables_of(launch: Launch) -> list[str]:
    """Return the path of table.md for each study in this launch."""
    return [str(work.plan.folder / "table.md") for work in launch.covered]
