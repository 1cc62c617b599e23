"""The user's own data. Its identity is its content."""

from functools import cached_property
from pathlib import Path
from typing import Literal

from epidg.core.errors import Unavailable
from epidg.core.files import Json, fingerprint
from epidg.core.progress import Progress
from epidg.core.project import user_path
from epidg.core.text import slug
from epidg.data import consistency, layout
from epidg.data.dataset import VERSION, Dataset, Identity
from epidg.data.hashes import Hashes, stamp
from epidg.data.samples import Sample, natural
from epidg.data.tables.reading import domains_of, read_alike, with_named_features
from epidg.data.tables.table import Table, TableSettings


class OwnSettings(TableSettings):
    path: str  # a folder or a table, from the project's folder
    # Leave out images that cannot be read, and count them in the notes.
    skip_unreadable: bool = False
    # Of class names, where one domain has both `A` and `a`.
    letter_case: Literal["auto", "ignore", "keep"] = "auto"
    # Like `{site_a: 0, site_b: 1}`, where files number the classes differently.
    first_label: dict[str, int] = {}
    show_samples: bool = False  # put a grid of your images in the report


class OwnData(Dataset):
    by_content = True

    def __init__(self, settings: OwnSettings) -> None:
        self.settings = settings
        self.path = user_path(settings.path)
        self.title = self.path.name or settings.path
        self.name = slug(self.title)
        self.skip_unreadable = settings.skip_unreadable
        self.keep_case = settings.letter_case == "keep"
        self.show_samples = settings.show_samples

    def missing(self, domains: list[str]) -> str:
        if self.path.exists():
            return ""
        return (
            f"{self.path} does not exist. Put the data there, or correct the path, "
            "which starts from the project's folder."
        )

    def fetch(self, domains: list[str], progress: Progress, download: bool = True) -> None:
        if reason := self.missing(domains):
            raise Unavailable(reason)

    def samples(self, domain: str) -> list[Sample]:
        return self._contents[0][domain]

    def feature_names(self) -> list[str]:
        named = with_named_features(self._read)
        return named[0].names if named else []

    def identity(self) -> Identity:
        if reason := self.missing([]):
            raise Unavailable(reason)
        hashes = Hashes(VERSION, self.settings.changed("show_samples"))
        # Feature files are slow to parse, so what they came to is remembered as a whole.
        stamps = [[str(file), *stamp(file)] for file in self._tables if file.exists()]
        found = hashes.recall("features", stamps)
        if found is None:
            found = self._digest(hashes)
            if found["kind"] == "features":
                hashes.remember("features", stamps, found)
        hashes.save()
        return Identity(**found)

    def _digest(self, hashes: Hashes) -> Json:
        domains, notes = self._contents
        digests = {d: hashes.of_domain(samples, self.keep_case) for d, samples in domains.items()}
        if self.skip_unreadable:
            digests = {domain: fingerprint([digest, "skip"]) for domain, digest in digests.items()}
        images = isinstance(next(iter(domains.values()))[0].content, Path)
        return {"kind": "images" if images else "features", "digests": digests, "notes": notes}

    @cached_property
    def _tables(self) -> list[Path]:
        return layout.table_files(self.path, self.settings)

    @cached_property
    def _read(self) -> list[Table]:
        return read_alike(self._tables, self.settings)

    @cached_property
    def _contents(self) -> tuple[layout.Domains, list[str]]:
        if self._tables:
            domains, notes = domains_of(self._read)
        else:
            domains, notes = layout.read_folders(self.path)
        if self.settings.letter_case == "auto":
            consistency.check_letter_case(domains, self.path)
        consistency.align_numbering(domains, self.settings.first_label, self.path)
        consistency.check_groups(domains, self.path)
        return {domain: domains[domain] for domain in sorted(domains, key=natural)}, notes
