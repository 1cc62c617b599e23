"""IXMAS's clips, which are named like `alba1_01_check-watch_cam0_frames_0053_0097.avi`."""

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.samples import Sample, natural


class IxmasClips(Benchmark):
    def read(self, domain: str) -> list[Sample]:
        """Return the clips of one camera, for the actors and actions that the catalog lists."""
        entry, samples = self.entry, []
        folder = self.require(domain, "*_{domain}_frames_*.avi").parent
        for file in folder.glob(f"*_{domain}_frames_*.avi"):
            take, _, action, *_ = file.name.lower().split("_")
            is_wanted_actor = not entry.actors or take.rstrip("0123456789") in entry.actors
            if is_wanted_actor and (not entry.keep_classes or action in entry.keep_classes):
                samples.append(Sample(file.name, action, file))
        if absent := set(entry.keep_classes) - {sample.label for sample in samples}:
            raise self.incomplete(f"{domain} has no clips of {', '.join(sorted(absent))}")
        return sorted(samples, key=lambda sample: natural(sample.name))
