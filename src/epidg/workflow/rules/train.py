"""The rules `train` and `train_pack`."""

from epidg import stages
from epidg.plan.runs import Run
from epidg.workflow import resources
from epidg.workflow.progress.reports import Task
from epidg.workflow.rules.base import RecordRule, Wildcards, distinct, input_files, input_function


class Train(RecordRule):
    """Trains one run, or several in a pack."""

    stage = staticmethod(stages.train)

    def runs(self, wildcards: Wildcards) -> list[Run]:
        """Return the runs that this training job is for. One job may have several."""
        plan = self.launch.work(wildcards.study).plan
        return [plan.runs[run_id] for run_id, _ in self.records(wildcards)]

    @input_function
    def sources(self, wildcards: Wildcards) -> list[str]:
        """Return the paths of the prepared source domains that the job's runs are trained on."""
        work, files = self.launch.work(wildcards.study), []
        for run in self.runs(wildcards):
            stores = [work.plan.input_of(run, source).store for source in run.sources]
            files += input_files(stores, needed=run.id in work.to_train)
        return distinct(files)

    @input_function
    def weights(self, wildcards: Wildcards) -> list[str]:
        """Return the pretrained weights that training starts from."""
        work = self.launch.work(wildcards.study)
        trained = [run for run in self.runs(wildcards) if run.id in work.to_train]
        return input_files(work.plan.pretrained(run.spec.network) for run in trained)

    @input_function
    def members(self, wildcards: Wildcards) -> list[str]:
        """Return the outputs of the training jobs whose models this job's runs are built from.

        A method such as DiWA averages the weights of other runs, so those must be trained first.
        """
        work, files = self.launch.work(wildcards.study), []
        for run in self.runs(wildcards):
            members = self.training_outputs(work, run.members)
            files += input_files(members, needed=run.id in work.to_train)
        return distinct(files)

    @input_function
    def pulled(self, wildcards: Wildcards) -> list[str]:
        """Return the `pull` job's output if this job must wait for models from DVC, or else [].

        Also make Snakemake redo the runs that are to be trained or copied, even if they have
        records.
        """
        work = self.launch.work(wildcards.study)
        unfinished = filter(work.needs_model, self.runs(wildcards))
        return self.force_after_pull(work, [work.records.path(run) for run in unfinished])

    def job_resources(self, wildcards: Wildcards) -> resources.JobResources:
        """Return the job's resources: a GPU except for shallow models, and cores for large ones."""
        work = self.launch.work(wildcards.study)
        return resources.for_training(work, self.launch.machine, self.runs(wildcards))

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return a task for each run that the job trains or copies."""
        work, runs = self.launch.work(wildcards.study), self.runs(wildcards)
        # A pack keeps its finished tasks, because its report counts on their order.
        return [
            Task(wildcards.study, {"run_id": run.id, "force": run.id in work.retrain})
            for run in runs
            if len(runs) > 1 or work.needs_model(run)
        ]
