"""A named dataset: a constant, read from the user's copy or from a download."""

from collections import Counter
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from epidg.core.files import fingerprint
from epidg.core.progress import Progress, silent
from epidg.core.text import slug
from epidg.core.wording import join_truncated
from epidg.data.benchmarks.catalog import Entry, RequiredFile
from epidg.data.dataset import Dataset, Identity
from epidg.data.download import archives
from epidg.data.download.file_index import FileIndex
from epidg.data.hashes import Hashes, digest_of, stamp
from epidg.data.kinds import FILE_KINDS, KINDS
from epidg.data.readers.folders import listing
from epidg.data.samples import Sample, name_key
from epidg.errors import DownloadFailed, Unavailable, UserError
from epidg.project import DATASETS, DOWNLOADS, RAW, UNPACKED, Config, user_path


class Benchmark(Dataset):
    """Each format is a subclass, which adds `read`."""

    def __init__(self, name: str, entry: Entry, config: Config, official_split: bool) -> None:
        self.name, self.entry, self.config = name, entry, config
        self.folder = entry.files_of or name  # under data/raw, and where downloads go
        self.title, self.credit = entry.title, entry.credit
        self.by_content, self.skip_unreadable = entry.by_content, entry.skip_unreadable
        # Without the lists that hold its split, it is prepared as a dataset that has none.
        self.unsplit = not official_split and any(need.for_official_split for need in entry.files)
        self.settings_place = f"under `{name}:` in {DATASETS}"
        self.noticed: dict[str, list[str]] = {}

    def read(self, domain: str) -> list[Sample]:
        raise NotImplementedError

    def identity(self) -> Identity:
        entry = self.entry
        digests = {
            domain: fingerprint(
                [
                    self.name,
                    domain,
                    expected,
                    self.unsplit,
                    entry.skip_unreadable,
                    entry.keep_classes,
                    *entry.actors,
                ]
            )
            for domain, expected in entry.domains.items()
        }
        if self.by_content and not self.missing_everything():
            self.fetch(list(digests), silent, download=False)  # it may be in an archive
            hashes = Hashes(self.name, entry.changed())
            stamps = [
                [str(file), *stamp(file)] for file in self.copies.find_all("*") if file.exists()
            ]
            if not (known := hashes.recall("digests", stamps)):
                read = {name: self.domain(name) for name in digests}
                known = {name: digest_of(d, hashes.of_samples(d)) for name, d in read.items()}
            digests = hashes.remember("digests", stamps, known)
            hashes.save_later()
        shape = entry.window or ([entry.width] if entry.width else [])
        if entry.kind in FILE_KINDS:
            shape = shape or list(FILE_KINDS[entry.kind].shape)
        tested = any(
            isinstance(parts, dict) and "test" in parts for parts in entry.domains.values()
        )
        notes = [entry.note] if entry.note else []
        return Identity(entry.kind, digests, notes, shape, has_test_parts=tested)

    def samples(self, domain: str) -> list[Sample]:
        try:
            samples = self.read(domain)
        except (OSError, ValueError, KeyError, IndexError, TypeError, EOFError) as error:
            raise UserError(
                f"{self.title}: the files of '{domain}' in {self._whereabouts()} are damaged, or "
                f"not in the expected format ({error!r:.150}). {self._by_hand()}"
            ) from None
        names = {str(number): name for number, name in enumerate(self.entry.class_names)}
        for sample in samples:
            sample.label = names.get(sample.label, sample.label)
        self._check_counts(domain, samples)
        return samples

    def remarks(self, domain: str) -> list[str]:
        return self.noticed.get(domain, [])

    # Finding files

    @cached_property
    def copies(self) -> FileIndex:
        found = FileIndex(self._roots())
        unpacked = [self._unpacked(archive) for archive in _archives(found)]
        return FileIndex(found.roots + unpacked) if unpacked else found

    def spellings(self, domain: str, *patterns: str) -> list[str]:
        names = [domain, *self.entry.aliases.get(domain, [])]
        return [pattern.replace("{domain}", name) for pattern in patterns for name in names]

    def find(self, domain: str, *patterns: str) -> Path | None:
        return self.copies.find(*self.spellings(domain, *patterns))

    def require(self, domain: str, *patterns: str) -> Path:
        if found := self.find(domain, *patterns):
            return found
        wanted = " or ".join(pattern.replace("{domain}", domain) for pattern in patterns)
        raise self.partial(f"it has no {wanted}")

    def partial(self, problem: str) -> Unavailable:
        return Unavailable(
            f"The copy of {self.title} in {self._whereabouts()} is incomplete, or another "
            f"packaging: {problem}. Complete it, or use it as your own data with "
            f"`dataset: {{path: {RAW / self.folder}}}` (the folder that holds the domains)."
        )

    def _roots(self) -> list[Path]:
        """The user's copy comes first, then DomainBed's or Dassl's, then our download."""
        roots, wanted = [RAW / self.folder], {name_key(name) for name in self.entry.folders}
        for shared in map(user_path, self.config.data_dir):
            if not shared.is_dir():
                raise Unavailable(
                    f"`data_dir` is {shared}, which is no folder. Correct the setting."
                )
            roots += [child for child in listing(shared)[0] if name_key(child.name) in wanted]
        return [root for root in [*roots, DOWNLOADS / self.folder] if root.is_dir()]

    def _whereabouts(self) -> str:
        return join_truncated(self._roots()) or str(RAW / self.folder)

    def _unpacked(self, archive: Path) -> Path:
        version = fingerprint([archive.name, *stamp(archive)[:2]])
        return UNPACKED / self.folder / f"{slug(archive.name)}-{version}"

    # Getting files

    def missing(self, domains: list[str]) -> str:
        absent = self._absent(domains)
        if not absent or self._packed():  # an archive may hold anything: `fetch` will tell
            return ""
        if all(need.for_official_split for need in absent):
            return f"The official split lists of {self.title} are not in {RAW / self.folder}."
        hint = "" if all(need.sources for need in absent) else f" {self._by_hand()}"
        return f"{self.title} is not in {RAW / self.folder}.{hint}"

    def missing_everything(self) -> bool:
        return bool(self._absent(list(self.entry.domains))) and not self._packed()

    def download_size(self, domains: list[str]) -> list[int | None] | None:
        absent = self._absent(domains) if self.missing(domains) else []
        if not all(need.sources for need in absent):
            return None
        return [need.sources[0].bytes for need in absent]

    def fetch(self, domains: list[str], progress: Progress, download: bool = True) -> None:
        KINDS[self.entry.kind].require_libraries()  # before a gigabyte is downloaded
        while absent := self._absent(domains):
            need = absent[0]
            if packed := self._packed():
                limit = self.config.max_unpacked_gb * 1e9
                archives.unpack(packed[0], self._unpacked(packed[0]), limit, progress)
            elif not (download and need.sources):
                raise Unavailable(self.missing(domains))
            elif any((DOWNLOADS / self.folder / source.name).exists() for source in need.sources):
                raise self.partial(f"the download holds none of {join_truncated(need.found_by)}")
            else:
                from epidg.data.download.files import download as get  # gdown is slow to import

                try:
                    get(need.sources, DOWNLOADS / self.folder, progress)
                except DownloadFailed as tried:
                    raise self._not_downloaded(need, str(tried)) from None
            self.__dict__.pop("copies", None)

    def _absent(self, domains: list[str]) -> list[RequiredFile]:
        absent = []
        for need in self.entry.files:
            served = [d for d in self.entry.domains if any(fnmatch(d, p) for p in need.domains)]
            if set(served).isdisjoint(domains) or (need.for_official_split and self.unsplit):
                continue
            files = [s.name for s in need.sources if not archives.is_archive(s.name)]
            # One domain is enough: a partial copy is refused, not topped up from elsewhere.
            if not any(self.find(domain, *need.found_by, *files) for domain in served):
                absent.append(need)
        return absent

    def _packed(self) -> list[Path]:
        return [a for a in _archives(FileIndex(self._roots())) if not self._unpacked(a).exists()]

    def _by_hand(self) -> str:
        return f"Put in {RAW / self.folder}/: {self.entry.by_hand}" if self.entry.by_hand else ""

    def _not_downloaded(self, need: RequiredFile, tried: str) -> DownloadFailed:
        random = " Or set `split: random` in the study." if need.for_official_split else ""
        return DownloadFailed(
            f"{self.title} could not be downloaded. Tried:\n{tried}\nGet it by hand and save it as "
            f"{RAW / self.folder / need.sources[0].name}.{random}\n{self._by_hand()}".rstrip()
        )

    # Checking

    def _check_counts(self, domain: str, samples: list[Sample]) -> None:
        expected, parts = self.entry.domains[domain], Counter(sample.part for sample in samples)
        if not samples or len(samples) != (self.entry.size(domain) or len(samples)):
            wanted = f", not {size:,}" if (size := self.entry.size(domain)) else ""
            raise self.partial(f"'{domain}' has {len(samples):,} samples{wanted}")
        if isinstance(expected, dict) and not self.unsplit and parts != Counter(expected):
            raise self.partial(f"the parts of '{domain}' are {dict(parts)}, not {expected}")
        if self.entry.totals:
            if self._total not in self.entry.totals:
                sizes = " or ".join(f"{total:,}" for total in self.entry.totals)
                raise self.partial(f"it has {self._total:,} samples, not {sizes}")
            self.noticed[domain] = [f"This release of {self.title} has {self._total:,} images."]

    @cached_property
    def _total(self) -> int:
        return sum(len(self.read(domain)) for domain in self.entry.domains)


def _archives(copies: FileIndex) -> list[Path]:
    found = copies.find_all(*(f"*{suffix}" for suffix in archives.SUFFIXES))
    return [archive for archive in found if archive.exists()]
