"""The rules `table` and `page`, and the targets `all`, `built_in` and `prepared`."""

from pathlib import Path

from snakemake.io import ancient, report

from epidg.project import PAGE, study_files
from epidg.records.pending import Work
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
    stage = staticmethod(launch_stages.table)

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._resumed: set[str] = set()  # the studies whose orphans have ended

    @input_function
    def scores(self, wildcards: Wildcards) -> list[str]:
        """Return the outputs of the study's scoring jobs. Asking for them plans all its work."""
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
            finished = (e for e in plan.evaluations if e.run.id not in work.to_score)
            files |= {records.path(e.run, e.name) for e in finished if records.has(e.run, e.name)}
        if is_stale:
            snakemake_patches.force(launch.workflow, plan.folder / "table.md")
        return input_files(sorted(files), needed=is_stale)

    @input_function
    def left_by_orphans(self, wildcards: Wildcards) -> list[str]:
        """Wait for the jobs of an earlier launch, and return what they have left undone."""
        launch, work = self.launch, self.launch.work(wildcards.study)
        if not launch.held(work.plan):
            return []
        waited = launch.rules.checkpoint("orphans").output
        packs = launch.packs[wildcards.study]
        if wildcards.study not in self._resumed:
            self._resumed.add(wildcards.study)
            rest = Work(work.plan, held=work.to_score)
            packs.add(rest)
            launch.works[wildcards.study] = work.joined_with(rest)
            launch.folder.save_packs()
        return input_files([*waited, *packs.training.values(), *packs.scoring])

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        return [Task(wildcards.study)]


class Page(Rule):
    stage = staticmethod(launch_stages.page)

    @input_function
    def tables(self, wildcards: Wildcards) -> list[str]:
        """Return this launch's tables. The page is also written if another study has changed."""
        tables = _tables_of(self.launch)
        studies = [overview(self.launch.request.status(name)) for name in study_files()]
        if not stamps.page_is_current(studies):
            snakemake_patches.force(self.launch.workflow, PAGE)
        return tables

    @input_function
    def further_files(self, wildcards: Wildcards) -> list[str]:
        """For `--report`: return the tables and figures that only some studies have."""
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
        return [Task("")]


class Targets(Rule):
    """The rules that only ask for files, and have no work of their own."""

    @input_function
    def tables(self, wildcards: Wildcards) -> list[str]:
        return _tables_of(self.launch)

    @input_function
    def prepared(self, wildcards: Wildcards) -> list[str]:
        """Return what needs the network or decoding. A frozen network's features need neither."""
        files: list[Path] = []
        for work in self.launch.covered:
            files += [needed.prepared for needed in work.inputs if needed.needs_preparing]
            files += work.pretrained
            if work.to_pull:
                files.append(self.launch.folder.flags / "pulled" / work.plan.name)
        return input_files(files)


def _tables_of(launch: Launch) -> list[str]:
    return [str(work.plan.folder / "table.md") for work in launch.covered]
