"""The arguments with which each rule calls its stage. A finished job has no task."""

from typing import Any

from epidg.project import PRETRAINED
from epidg.workflow.launch import Launch, Wildcards
from epidg.workflow.reports import Task


class Tasks:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def downloading(self, wildcards: Wildcards) -> list[Task]:
        request, study = self._launch.request, wildcards.study
        # Without a GPU, the bare command only unpacks what the user has put on the disk.
        allowed = request.accelerated or study not in request.unnamed
        return [
            Task(
                study, {"domains": self._launch.work(study).domains_to_prepare, "allowed": allowed}
            )
        ]

    def pulling(self, wildcards: Wildcards) -> list[Task]:
        models = sorted(self._launch.work(wildcards.study).to_pull)
        return [Task(wildcards.study, {"models": models})]

    def fetching(self, wildcards: Wildcards) -> list[Task]:
        if (file := PRETRAINED / f"{wildcards.weights}.safetensors").exists():
            return []
        plan = self._launch.owner_of(file)
        key = next(key for key, net in plan.networks.items() if plan.pretrained(net) == file)
        return [Task(plan.name, {"network_key": key})]

    def preparing(self, wildcards: Wildcards) -> list[Task]:
        """Return the task of a `prepare` or a `features` job."""
        if not (missing := self._launch.missing_input(wildcards)):
            return []
        plan, needed = missing
        return [Task(plan.name, {"inputs": [needed]})]

    def training(self, wildcards: Wildcards) -> list[Task]:
        work, runs = self._launch.work(wildcards.study), self._launch.runs_in(wildcards)
        # A pack keeps its finished tasks, because its report counts on their order.
        return [
            Task(wildcards.study, {"run_id": run.id, "force": run.id in work.retrain})
            for run in runs
            if len(runs) > 1 or work.needs_model(run)
        ]

    def scoring(self, wildcards: Wildcards) -> list[Task]:
        work, evaluations = (
            self._launch.work(wildcards.study),
            self._launch.evaluations_in(wildcards),
        )
        return [
            Task(
                wildcards.study,
                {"run_id": e.run.id, "name": e.name, "force": e.run.id in work.rescore},
            )
            for e in evaluations
            if len(evaluations) > 1 or work.needs_score(e)
        ]

    def of_runs(self, job: Any) -> list[Task]:
        """Return the training or scoring that one of Snakemake's jobs stands for, if any."""
        kind = self._launch.rules.kind_of(job)
        if kind in ("train", "train_pack"):
            return self.training(job.wildcards)
        return self.scoring(job.wildcards) if kind in ("evaluate", "evaluate_pack") else []
