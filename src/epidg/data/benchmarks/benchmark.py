"""The base class of the benchmarks: it finds, downloads and checks a named dataset's files."""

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
    """A dataset from `config/datasets.yaml`. Each format has a subclass that defines `read`."""

    def __init__(self, name: str, entry: Entry, config: Config, official_split: bool) -> None:
        """Set up the benchmark `name` from its `entry` in the catalog, without reading any file.

        `official_split` says whether the study uses the split that the benchmark's authors
        published.
        """
        self.name, self.entry, self.config = name, entry, config
        self.folder = entry.files_of or name  # under data/raw, and where downloads go
        self.title, self.credit = entry.title, entry.credit
        self.by_content, self.skip_unreadable = entry.by_content, entry.skip_unreadable
        # If the study does not use the official split, the split lists are neither needed nor read.
        self.unsplit = not official_split and any(need.for_official_split for need in entry.files)
        self.settings_place = f"under `{name}:` in {DATASETS}"
        self.noticed: dict[str, list[str]] = {}  # by domain: what `remarks` returns

    def read(self, domain: str) -> list[Sample]:
        """Return a domain's samples from the files on disk. `samples` then checks them."""
        raise NotImplementedError

    def identity(self) -> Identity:
        """Return the summary of this benchmark by which runs are planned and named.

        The domains' digests come from the catalog, so the data need not be on disk. A benchmark
        that is marked `by_content` has its files hashed instead, if they are there.
        """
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
            digests = self._digests_of_content()
        shape = entry.window or ([entry.width] if entry.width else [])
        if entry.kind in FILE_KINDS:
            shape = shape or list(FILE_KINDS[entry.kind].shape)
        tested = any(
            isinstance(parts, dict) and "test" in parts for parts in entry.domains.values()
        )
        notes = [entry.note] if entry.note else []
        return Identity(entry.kind, digests, notes, shape, has_test_parts=tested)

    def _digests_of_content(self) -> dict[str, str]:
        """Return a digest of each domain's samples. It is cached until a file changes."""
        hashes = Hashes(self.name, self.entry.changed())
        stamps = [[str(file), *stamp(file)] for file in self.copies.find_all("*") if file.exists()]
        digests = hashes.recall("digests", stamps)
        if not digests:
            domains = {name: self.domain(name) for name in self.entry.domains}
            digests = {name: digest_of(d, hashes.of_samples(d)) for name, d in domains.items()}
        hashes.remember("digests", stamps, digests)
        hashes.save_later()
        return digests

    def samples(self, domain: str) -> list[Sample]:
        """Read a domain's samples, give them the catalog's class names, and check their number.

        Raise a UserError if the files are damaged or incomplete.
        """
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
        """Return what reading a domain noticed about this copy, such as that it was resized."""
        return self.noticed.get(domain, [])

    # Finding files

    @cached_property
    def copies(self) -> FileIndex:
        """Return an index of all copies of the dataset on disk, and of their unpacked archives."""
        index = FileIndex(self._roots())
        unpacked = [self._unpacked(archive) for archive in _archives(index)]
        return FileIndex(index.roots + unpacked) if unpacked else index

    def spellings(self, domain: str, *patterns: str) -> list[str]:
        """Return the file patterns with `{domain}` replaced by the domain's name and each alias."""
        names = [domain, *self.entry.aliases.get(domain, [])]
        return [pattern.replace("{domain}", name) for pattern in patterns for name in names]

    def find(self, domain: str, *patterns: str) -> Path | None:
        """Return the first path that matches a pattern, with `{domain}` filled in, or None."""
        return self.copies.find(*self.spellings(domain, *patterns))

    def require(self, domain: str, *patterns: str) -> Path:
        """Return the first path in the dataset that matches a pattern, or raise `Unavailable`.

        `{domain}` in a pattern stands for the domain's name or one of its aliases.
        """
        if path := self.find(domain, *patterns):
            return path
        wanted = " or ".join(pattern.replace("{domain}", domain) for pattern in patterns)
        raise self.incomplete(f"it has no {wanted}")

    def incomplete(self, problem: str) -> Unavailable:
        """Return an error which says that the dataset on disk is incomplete, and what to do.

        `problem` says what is wrong, as in "it has no labels.npy".
        """
        return Unavailable(
            f"The copy of {self.title} in {self._whereabouts()} is incomplete, or another "
            f"packaging: {problem}. Complete it, or use it as your own data with "
            f"`dataset: {{path: {RAW / self.folder}}}` (the folder that holds the domains)."
        )

    def _roots(self) -> list[Path]:
        """Return the folders to search: the user's copy, those in `data_dir`, our download."""
        roots, wanted = [RAW / self.folder], {name_key(name) for name in self.entry.folders}
        for shared in map(user_path, self.config.data_dir):
            if not shared.is_dir():
                raise Unavailable(
                    f"`data_dir` is {shared}, which is not a folder. Correct the setting."
                )
            roots += [child for child in listing(shared)[0] if name_key(child.name) in wanted]
        return [root for root in [*roots, DOWNLOADS / self.folder] if root.is_dir()]

    def _whereabouts(self) -> str:
        """Name the folders that hold the dataset, for a message."""
        return join_truncated(self._roots()) or str(RAW / self.folder)

    def _unpacked(self, archive: Path) -> Path:
        """Return the folder into which this version of an archive is unpacked."""
        version = fingerprint([archive.name, *stamp(archive)[:2]])
        return UNPACKED / self.folder / f"{slug(archive.name)}-{version}"

    # Getting files

    def missing(self, domains: list[str]) -> str:
        """Return a message that says which files of these domains are not on disk, or "".

        It is "" too while an archive on disk is still packed, because that may hold the files.
        """
        absent = self._absent(domains)
        if not absent or self._packed():  # an archive may hold anything: `fetch` will tell
            return ""
        if all(need.for_official_split for need in absent):
            return f"The official split lists of {self.title} are not in {RAW / self.folder}."
        hint = "" if all(need.sources for need in absent) else f" {self._by_hand()}"
        return f"{self.title} is not in {RAW / self.folder}.{hint}"

    def missing_everything(self) -> bool:
        """Return True if any required file is absent, and no archive is left to unpack."""
        return bool(self._absent(list(self.entry.domains))) and not self._packed()

    def download_size(self, domains: list[str]) -> list[int | None] | None:
        """Return the size in bytes of each file that must be downloaded for these domains.

        An unknown size is None. The whole result is None if a missing file cannot be downloaded.
        """
        absent = self._absent(domains) if self.missing(domains) else []
        if not all(need.sources for need in absent):
            return None
        return [need.sources[0].bytes for need in absent]

    def fetch(self, domains: list[str], progress: Progress, download: bool = True) -> None:
        """Unpack archives and download files until all that these domains need is on disk.

        With `download` False, only unpack. Raise Unavailable or DownloadFailed if a file stays
        missing.
        """
        KINDS[self.entry.kind].require_libraries()  # before a gigabyte is downloaded
        while absent := self._absent(domains):
            need = absent[0]
            if packed := self._packed():
                limit = self.config.max_unpacked_gb * 1e9
                archives.unpack(packed[0], self._unpacked(packed[0]), limit, progress)
            elif not (download and need.sources):
                raise Unavailable(self.missing(domains))
            elif any((DOWNLOADS / self.folder / source.name).exists() for source in need.sources):
                raise self.incomplete(f"the download holds none of {join_truncated(need.found_by)}")
            else:
                from epidg.data.download.files import download as get  # gdown is slow to import

                try:
                    get(need.sources, DOWNLOADS / self.folder, progress)
                except DownloadFailed as tried:
                    raise self._not_downloaded(need, str(tried)) from None
            self.__dict__.pop("copies", None)  # the cached index does not know the new files

    def _absent(self, domains: list[str]) -> list[RequiredFile]:
        """Return the required files that these domains need and that are not on disk."""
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
        """Return the archives on disk that have not been unpacked yet."""
        return [a for a in _archives(FileIndex(self._roots())) if not self._unpacked(a).exists()]

    def _by_hand(self) -> str:
        """Return advice on how to supply the dataset's files by hand, or "" if there is none."""
        return f"Put in {RAW / self.folder}/: {self.entry.by_hand}" if self.entry.by_hand else ""

    def _not_downloaded(self, need: RequiredFile, tried: str) -> DownloadFailed:
        """Return the error for a failed download, with what was `tried` and what to do now."""
        split_hint = " Or set `split: random` in the study." if need.for_official_split else ""
        return DownloadFailed(
            f"{self.title} could not be downloaded. Tried:\n{tried}\nGet it by hand and save it as "
            f"{RAW / self.folder / need.sources[0].name}.{split_hint}\n{self._by_hand()}".rstrip()
        )

    # Checking

    def _check_counts(self, domain: str, samples: list[Sample]) -> None:
        """Raise `Unavailable` if a domain or a part does not have the catalog's sample count."""
        expected, parts = self.entry.domains[domain], Counter(sample.part for sample in samples)
        size = self.entry.size(domain)
        if size and len(samples) != size:
            raise self.incomplete(f"'{domain}' has {len(samples):,} samples, not {size:,}")
        if not samples:
            raise self.incomplete(f"'{domain}' has 0 samples")
        if isinstance(expected, dict) and not self.unsplit and parts != Counter(expected):
            raise self.incomplete(f"the parts of '{domain}' are {dict(parts)}, not {expected}")
        if self.entry.totals:
            if self._total not in self.entry.totals:
                sizes = " or ".join(f"{total:,}" for total in self.entry.totals)
                raise self.incomplete(f"it has {self._total:,} samples, not {sizes}")
            self.noticed[domain] = [f"This release of {self.title} has {self._total:,} images."]

    @cached_property
    def _total(self) -> int:
        """Return the number of samples in all domains together."""
        return sum(len(self.read(domain)) for domain in self.entry.domains)


def _archives(copies: FileIndex) -> list[Path]:
    """Return the zip and tar files in an index, without broken links."""
    paths = copies.find_all(*(f"*{suffix}" for suffix in archives.SUFFIXES))
    return [archive for archive in paths if archive.exists()]
