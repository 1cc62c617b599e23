"""The rules `probe_cpu` and `probe_gpu`: the tiny jobs of `epidg doctor --profile`."""

from epidg.workflow.cluster import probe
from epidg.workflow.launch import Launch
from epidg.workflow.progress.reports import Task
from epidg.workflow.resources import JobResources
from epidg.workflow.rules.base import Rule, Wildcards, input_function


class Probe(Rule):
    """Checks one compute node. `kind` is "cpu" or "gpu", and `answer` is the job's output."""

    stage = staticmethod(probe.check_node)

    def __init__(self, launch: Launch, kind: str) -> None:
        """Set up the rule for `epidg doctor`'s test job on a cluster. `kind` is "cpu" or "gpu"."""
        super().__init__(launch)
        self._kind, self.answer = kind, str(probe.answer_file(kind))

    @input_function
    def question(self, wildcards: Wildcards) -> list[str]:
        """Return the file that tells the job what to check."""
        return [str(probe.QUESTION)]

    def job_resources(self, wildcards: Wildcards) -> JobResources:
        """Return the job's resources: five minutes, and a GPU for the "gpu" job.

        It asks for no `gpu_slots`. With those, an unusable GPU would end the job before it
        answered.
        """
        return JobResources(whole_gpus=int(self._kind == "gpu"), minutes=5)

    def tasks(self, wildcards: Wildcards) -> list[Task]:
        """Return one task, which checks the node's paths, Python, locks and, if asked, its GPU."""
        return [Task("", {"kind": self._kind})]
