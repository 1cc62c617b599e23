"""Benchmarks of precomputed features: IXMAS, VLCS and Office-Caltech."""

from pathlib import Path

from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.cures import NeedsSetting
from epidg.data.read_report import ReadReport
from epidg.data.readers.suffixes import SURE
from epidg.data.samples import Sample, name_key


class Features(Benchmark):
    """Reads a feature file for each domain, or one table with a `domain` column."""

    def read(self, domain: str) -> list[Sample]:
        """Return a domain's rows of features, from its own file or from a table of all domains.

        Raise `Unavailable` if there is no such file, or if the number of features is wrong.
        """
        names = self.spellings(domain, "{domain}")
        if file := self.find(domain, *(f"{{domain}}{suffix}" for suffix in SURE)):
            samples = [s for in_domain in self._domains(file).values() for s in in_domain]
        elif file := self.copies.find(*(f"{self.name}{suffix}" for suffix in SURE)):
            wanted = {name_key(name) for name in names}  # one table, with a `domain` column
            domains = self._domains(file)
            samples = [s for name in domains if name_key(name) in wanted for s in domains[name]]
        else:
            raise self.incomplete(f"it has no feature file called {' or '.join(names[:2])}")
        if samples and self.entry.width:
            width = getattr(samples[0].content, "size", 0)
            if width != self.entry.width:
                raise self.incomplete(f"{file} has {width} features, not {self.entry.width}")
        return self._kept(samples) if self.entry.keep_classes else samples

    def _domains(self, file: Path) -> dict[str, list[Sample]]:
        """Read a feature file, and return its samples by domain."""
        from epidg.data.readers.domains import domains_of, number_rows
        from epidg.data.readers.reading import read_alike

        try:
            domains = domains_of(read_alike([file], self.entry), self.entry, ReadReport())
        except NeedsSetting as error:
            raise error.given(self.entry.written(), self.settings_place) from None
        for name, domain in domains.items():
            if "" in domain.labels:
                raise self.incomplete(
                    f"{domain.names[domain.labels.index('')]} of {name} has no label"
                )
            number_rows(domain)
        return {name: domain.samples() for name, domain in domains.items()}

    def _kept(self, samples: list[Sample]) -> list[Sample]:
        """Return the samples of the classes in `keep_classes`, with those names as labels.

        The file may give the classes by name, or by their numbers in that list, from 0 or from 1.
        """
        wanted = self.entry.keep_classes
        labels = {sample.label for sample in samples}
        if all(label.isdecimal() for label in labels):
            first = 0 if "0" in labels else 1
            names = {str(number): name for number, name in enumerate(wanted, first)}
        else:
            by_key = {name_key(name.replace("-", " ")): name for name in wanted}
            keys = {label: name_key(label.replace("-", " ")) for label in labels}
            names = {label: by_key[key] for label, key in keys.items() if key in by_key}
        kept = [sample for sample in samples if sample.label in names]
        for sample in kept:
            sample.label = names[sample.label]
        if absent := set(wanted) - {sample.label for sample in kept}:
            raise self.incomplete(f"a domain has no samples of {', '.join(sorted(absent))}")
        return kept
