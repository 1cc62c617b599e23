"""The rules that come before training: `download`, `pull`, `pretrained`, `prepare`, `features`."""

from pathlib import Path

from epidg import stages
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.plan.plan import Plan
from epidg.plan.runs import Input
from epidg.project import PREPARED, PRETRAINED
from epidg.workflow import launch_stages, resources
from epidg.workflow.launch import Launch
from epidg.workflow.progress.reports import Task
from epidg.workflow.progress.terminal import plain_errors
from epidg.workflow.rules.base import Rule, Wildcards, input_files, input_function, unplanned


class Download(Rule):
    """Downloads and unpacks the domains that a study has yet to prepare."""

    stage = staticmethod(stages.download)

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return one task, which downloads and unpacks the domains that the study lacks."""
        request, study = self.launch.request, wildcards.study
        # Without a GPU, a study that the user did not name only unpacks what is on the disk.
        allowed = request.accelerated or study not in request.unnamed
        domains = self.launch.work(study).domains_to_prepare
        return [Task(study, {"domains": domains, "allowed": allowed})]


class Pull(Rule):
    """Fetches from DVC the models that a study's remaining work needs."""

    stage = staticmethod(launch_stages.pull)

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return one task, which fetches from DVC the models that the study still needs."""
        models = sorted(self.launch.work(wildcards.study).to_pull)
        return [Task(wildcards.study, {"models": models})]


class Pretrained(Rule):
    """Downloads one file of pretrained weights."""

    stage = staticmethod(stages.fetch_weights)

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return the task that downloads the job's pretrained weights, or [] if they exist."""
        file = PRETRAINED / f"{wildcards.weights}.safetensors"
        if file.exists():
            return []
        plan = _plan_that_makes(file, self.launch)
        key = next(key for key, net in plan.networks.items() if plan.pretrained(net) == file)
        return [Task(plan.name, {"network_key": key})]


class StoreRule(Rule):
    """A rule whose job makes one store in `data/prepared/`."""

    @plain_errors
    def missing_store(self, wildcards: Wildcards) -> tuple[Plan, Input] | None:
        """Return a plan that needs the job's file of decoded samples or features, and its `Input`.

        Return None if that file exists, so that the job has nothing to do.
        """
        store = PREPARED / wildcards.dataset / "-".join(wildcards[1:])
        if store.exists():
            return None
        plan = _plan_that_makes(store, self.launch)
        return plan, next(i for i in plan.inputs if store in (i.prepared, i.store))

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return the task that stores a domain's samples or features, or [] if they exist."""
        if not (missing := self.missing_store(wildcards)):
            return []
        plan, needed = missing
        return [Task(plan.name, {"inputs": [needed]})]


class Prepare(StoreRule):
    """Decodes one domain into a store."""

    stage = staticmethod(stages.prepare)

    @input_function
    def downloads(self, wildcards: Wildcards) -> list[str]:
        """Return the `download` job's output, so that Snakemake downloads before it decodes.

        Return [] if the domain is already prepared, or if its dataset has no files to download.
        """
        if not (missing := self.missing_store(wildcards)):
            return []
        plan, _ = missing
        has_files = isinstance(plan.dataset, Benchmark) and plan.dataset.entry.files
        return [str(self.launch.folder.flags / "downloaded" / plan.name)] if has_files else []

    def job_resources(self, wildcards: Wildcards) -> resources.JobResources:
        """Return the job's resources, with many cores if it decodes images or videos."""
        if not (missing := self.missing_store(wildcards)):
            return resources.JobResources()
        plan, _ = missing
        return resources.for_preparing(plan, self.launch.machine)


class Features(StoreRule):
    """Stores a frozen network's features of one domain."""

    stage = staticmethod(stages.features)

    @input_function
    def domain(self, wildcards: Wildcards) -> list[str]:
        """Return the path of the domain's decoded samples, from which the job computes features."""
        store = PREPARED / "{dataset}/{domain}-{hash}".format(**wildcards)
        return input_files([store], needed=bool(self.missing_store(wildcards)))

    @input_function
    def weights(self, wildcards: Wildcards) -> list[str]:
        """Return the frozen network's pretrained weights."""
        if not (missing := self.missing_store(wildcards)):
            return []
        plan, needed = missing
        return input_files([plan.pretrained(plan.networks[needed.network_key])])

    def job_resources(self, wildcards: Wildcards) -> resources.JobResources:
        """Return the job's resources: a GPU and several cores."""
        if not (missing := self.missing_store(wildcards)):
            return resources.JobResources()
        plan, _ = missing
        return resources.for_features(plan, self.launch.machine)


def _plan_that_makes(file: Path, launch: Launch) -> Plan:
    """Return a plan that needs this store or file of weights. Several studies may share it."""
    names = launch.works if launch.is_controller else launch.folder.snapshot["studies"]
    plans = launch.readers_of(file) or [p for p in map(launch.plan, names) if file in p.files]
    if not plans:
        raise unplanned(file)
    # A study that needs fewer domains is less likely to fail to download them.
    return min(plans, key=lambda plan: len(plan.domains))
