"""The rules `evaluate` and `evaluate_pack`."""

from epidg import stages
from epidg.plan.runs import Evaluation
from epidg.workflow import resources
from epidg.workflow.progress.reports import Task
from epidg.workflow.rules.base import RecordRule, Wildcards, distinct, input_files, input_function


class Evaluate(RecordRule):
    """Scores a trained run on one target, or several runs in a pack."""

    stage = staticmethod(stages.evaluate)

    def evaluations(self, wildcards: Wildcards) -> list[Evaluation]:
        """Return the evaluations that this scoring job is for. One job may have several."""
        plan = self.launch.work(wildcards.study).plan
        planned = (plan.evaluation(*record) for record in self.records(wildcards))
        return [evaluation for evaluation in planned if evaluation]

    @input_function
    def runs(self, wildcards: Wildcards) -> list[str]:
        """Return the outputs of the jobs that train the models to be scored."""
        work, files = self.launch.work(wildcards.study), []
        for evaluation in self.evaluations(wildcards):
            trained = self.training_outputs(work, evaluation.models)
            files += input_files(trained, needed=work.needs_score(evaluation))
        return distinct(files)

    @input_function
    def targets(self, wildcards: Wildcards) -> list[str]:
        """Return the paths of the prepared data that the job reads to score its models."""
        work, files = self.launch.work(wildcards.study), []
        for e in self.evaluations(wildcards):
            stores = [work.plan.input_of(e.run, domain).store for domain in e.reads]
            files += input_files(stores, needed=work.computes(e))
        return distinct(files)

    @input_function
    def weights(self, wildcards: Wildcards) -> list[str]:
        """Return the files of pretrained weights that this scoring job needs, if any.

        Only a transfer study needs them, because it scores the pretrained network's features too.
        """
        work = self.launch.work(wildcards.study)
        if work.plan.protocol.shares_classes:
            return []
        computed = filter(work.computes, self.evaluations(wildcards))
        return input_files(work.plan.pretrained(e.run.spec.network) for e in computed)

    @input_function
    def pulled(self, wildcards: Wildcards) -> list[str]:
        """Return the `pull` job's output if scoring must wait for models from DVC, or else [].

        Also make Snakemake write the job's outdated scores again, although their files exist.
        """
        work = self.launch.work(wildcards.study)
        unscored = filter(work.needs_score, self.evaluations(wildcards))
        return self.force_after_pull(work, [work.records.path(e.run, e.name) for e in unscored])

    def job_resources(self, wildcards: Wildcards) -> resources.JobResources:
        """Return the job's resources. Only a large network gets a GPU and several cores."""
        work = self.launch.work(wildcards.study)
        return resources.for_scoring(work, self.launch.machine, self.evaluations(wildcards))

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return a task for each score that the job computes."""
        work, evaluations = self.launch.work(wildcards.study), self.evaluations(wildcards)
        # A pack keeps its finished tasks, because its report counts on their order.
        return [
            Task(
                wildcards.study,
                {"run_id": e.run.id, "name": e.name, "force": e.run.id in work.rescore},
            )
            for e in evaluations
            if len(evaluations) > 1 or work.needs_score(e)
        ]
