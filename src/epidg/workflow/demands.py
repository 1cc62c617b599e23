"""The threads and the resources of the rules, as functions of their wildcards."""

from collections.abc import Callable

from epidg.workflow import resources
from epidg.workflow.launch import Launch, Wildcards
from epidg.workflow.resources import Demand

OfWildcards = Callable[[Wildcards], int]


class Demands:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def preparing(self, wildcards: Wildcards) -> Demand:
        missing = self._launch.missing_input(wildcards)
        return resources.for_preparing(missing[0], self._launch.machine) if missing else Demand()

    def features(self, wildcards: Wildcards) -> Demand:
        missing = self._launch.missing_input(wildcards)
        return resources.for_features(missing[0], self._launch.machine) if missing else Demand()

    def training(self, wildcards: Wildcards) -> Demand:
        launch = self._launch
        work = launch.work(wildcards.study)
        return resources.for_training(work, launch.machine, launch.runs_in(wildcards))

    def scoring(self, wildcards: Wildcards) -> Demand:
        launch = self._launch
        work = launch.work(wildcards.study)
        return resources.for_scoring(work, launch.machine, launch.evaluations_in(wildcards))


def threads_of(demand: Callable[[Wildcards], Demand]) -> OfWildcards:
    return lambda wildcards: demand(wildcards).threads


def resources_of(demand: Callable[[Wildcards], Demand]) -> dict[str, OfWildcards]:
    return {
        "gpu": lambda wildcards: demand(wildcards).whole_gpus,
        "gpu_slots": lambda wildcards: demand(wildcards).gpu_slots,
        "mem_mb": lambda wildcards: demand(wildcards).mem_mb,
        "runtime": lambda wildcards: demand(wildcards).minutes,
    }
