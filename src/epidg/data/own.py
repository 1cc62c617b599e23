"""The user's own dataset. It is identified by its content, so a changed file gives new runs."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from epidg.core.files import Json, fingerprint
from epidg.core.progress import Progress
from epidg.core.text import slug
from epidg.data import images, kinds, overlaps
from epidg.data.cures import NeedsSetting
from epidg.data.dataset import VERSION, Dataset, Identity
from epidg.data.hashes import Hashes, digest_of, digest_of_columns, stamp
from epidg.data.input_schema import InputSchema
from epidg.data.kinds import SampleKind
from epidg.data.read_report import ReadReport
from epidg.data.readers import labels, layout
from epidg.data.readers.domains import domains_of, number_rows
from epidg.data.readers.folders import listing
from epidg.data.readers.table import TableSettings, label_text
from epidg.data.samples import Content, Domain, Sample, name_key, natural
from epidg.errors import Unavailable
from epidg.project import user_path

# A domain with more rows is hashed column by column, which is faster. A smaller one is hashed row
# by row, so that it keeps the digest that the first releases gave it.
MANY_ROWS = 20_000
_RULES = 2  # Raise it when the same files may be read differently, so that caches are dropped.


class OwnSettings(TableSettings):
    path: str  # The data's folder or table. A relative path starts from the project's folder.
    # Leave out images or clips that cannot be used, and count them in the notes.
    skip_unreadable: bool = False
    # What to do if one domain has the classes `A` and `a`. `auto` refuses them, `ignore` makes them
    # one class, and `keep` makes them two.
    letter_case: Literal["auto", "ignore", "keep"] = "auto"
    # The number that each domain counts its classes from, like `{site_a: 0, site_b: 1}`.
    first_label: dict[str, int] = {}
    # New labels for old ones: `{10: 0}` for all domains, or `{west: {10: 0}}` for one. `~` as the
    # new label leaves the samples out.
    label_map: labels.LabelMap = {}
    # Whether a group's name means the same in every domain. Set it to `false` if each site numbers
    # its own patients from 1.
    groups_span_domains: bool = True
    positive: str = ""  # The positive class of two. By default it is the rarer in the sources.
    show_samples: bool = False  # put a grid of your images in the report

    def identity(self) -> Json:
        """Return the settings that decide which samples are read."""
        stated: Json = {"missing": []} if "missing" in self.model_fields_set else {}
        return stated | self.changed("show_samples", "positive")

    def numbers_groups_by_domain(self) -> bool:
        """Return True if the same name stands for different groups in different domains."""
        return not self.groups_span_domains

    def mapped_labels(self) -> set[str]:
        """Return the new labels that `label_map` gives, in any domain."""
        new_labels: list[str | None] = []
        for entry in self.label_map.values():
            if isinstance(entry, dict):
                new_labels += entry.values()
            else:
                new_labels.append(entry)
        return {name_key(label) for label in new_labels if label}


@dataclass(frozen=True)
class Sources:
    """The domains that a study may train on. Only their rows decide how the data is read."""

    named: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()

    def __call__(self, domain: str) -> bool:
        """Return True if some run of the study trains on this domain."""
        if self.named:
            return name_key(domain) in map(name_key, self.named)
        # Of several targets, each is a source for the runs that are scored on another.
        return set(map(name_key, self.targets)) != {name_key(domain)}


@dataclass
class Contents:
    """A dataset as it was read: its domains, and the text of each category's code."""

    domains: dict[str, Domain]
    categories: dict[int, dict[float, str]] = field(default_factory=dict)  # by column, then code


def _kind_and_shape(sample: Content) -> tuple[SampleKind, list[int]]:
    """Return the kind of a sample, and its shape if it is a row or a window (or else [])."""
    if isinstance(sample, np.ndarray) and sample.shape and sample.dtype != np.uint8:
        return kinds.KINDS["windows" if sample.ndim == 2 else "features"], list(sample.shape)
    kind = kinds.of_file(sample.name) if isinstance(sample, Path) else kinds.IMAGES
    return kind, list(kind.shape)


class OwnData(Dataset):
    """The user's own dataset, read from class folders, tables or arrays."""

    by_content = True

    def __init__(
        self,
        settings: OwnSettings,
        as_images: bool = False,
        sources: Sources | None = None,
        hashes_rows: bool = False,
        schema: InputSchema | None = None,
    ) -> None:
        """Describe the data. No file is read until it is needed.

        With `as_images`, arrays of pixels are read as images, for a network that needs images.
        With a model's `schema`, this is new data for that model, and not the data of a study.
        """
        self._schema = schema
        self.settings, self._as_images, self._sources = settings, as_images, sources or Sources()
        self._report, self._hashes_rows = ReadReport(), hashes_rows
        self.path = user_path(settings.path)
        self.title = self.path.name or settings.path
        self.name = slug(self.title)
        self.skip_unreadable = settings.skip_unreadable
        self.keep_case = settings.letter_case == "keep"
        self.show_samples = settings.show_samples

    def missing(self, domains: list[str]) -> str:
        """Return a message if the data's path does not exist, and otherwise ""."""
        if self.path.exists():
            return ""
        return (
            f"{self.path} does not exist. Put the data there, or correct the path, "
            "which starts from the project's folder."
        )

    def fetch(self, domains: list[str], progress: Progress, download: bool = True) -> None:
        """Raise `Unavailable` if the data's path does not exist. Nothing is ever downloaded."""
        if reason := self.missing(domains):
            raise Unavailable(reason)

    @property
    def domains(self) -> dict[str, Domain]:
        """Return the samples of each domain. The first use reads the data."""
        return self._contents.domains

    @property
    def report(self) -> ReadReport:
        """Return the report on reading the data: the columns' roles, what was skipped and so on.

        It is filled in only after the data has been read.
        """
        return self._report

    def samples(self, domain: str) -> list[Sample]:
        """Return a domain's samples as a list. The first use reads the data."""
        return self.domain(domain).samples()

    def domain(self, name: str) -> Domain:
        """Return the names, labels and contents of a domain's samples, read on first use."""
        domains = self._contents.domains
        return domains.get(name) or next(domains[d] for d in domains if label_text(d) == name)

    @property
    def is_in_memory(self) -> bool:
        """Return True if the data has been read, and all its samples are held in arrays."""
        if "_contents" not in vars(self):  # the data has not been read yet
            return False
        return all(isinstance(domain.contents, np.ndarray) for domain in self.domains.values())

    @property
    def holds_pixels(self) -> bool:
        """Return True if samples look like images: three axes, with 1 or 3 colours at one end."""
        first = next(iter(self._contents.domains.values())).contents[0]
        shape = first.shape if isinstance(first, np.ndarray) else ()
        return len(shape) == 3 and (shape[0] in (1, 3) or shape[-1] in (1, 3))

    def column_metadata(self, domain: str) -> Json:
        """Return the `feature_names`, and the `categories` that occur in this domain by column.

        Either key is left out if the data has none.
        """
        metadata: Json = {}
        if self._report.feature_keys:
            metadata["feature_names"] = self._report.feature_keys
        for column, texts in self._contents.categories.items():
            codes = np.unique(np.asarray(self.domain(domain).contents)[:, column]).tolist()
            categories = sorted(name_key(texts[code]) for code in codes if code in texts)
            metadata.setdefault("categories", {})[str(column)] = categories
        return metadata

    def category_spellings(self) -> dict[int, dict[float, str]]:
        """Return the categories' original texts, as `{column number: {stored code: text}}`."""
        return self._contents.categories

    def identity(self) -> Identity:
        """Return the summary of the data, with its digests, by which runs are planned and named.

        The data is read and hashed, unless a cached summary is still valid. Raise `Unavailable` if
        its path does not exist.
        """
        if reason := self.missing([]):
            raise Unavailable(reason)
        hashes = Hashes(
            VERSION,
            overlaps.VERSION,
            _RULES,
            self.settings.identity(),
            self._as_images,
            asdict(self._sources),
            self._hashes_rows,
        )
        # Feature files are slow to parse, so their whole identity is cached.
        if self.path.is_file():
            paths = [self.path]
        else:
            subfolders, files = listing(self.path)
            paths = subfolders + files
        stamps = [[str(path), *stamp(path)] for path in paths if path.exists()]
        if cached := hashes.recall("identity", stamps):
            return Identity.from_json(cached)
        identity = self._identify(hashes)
        if self.is_in_memory:
            hashes.remember("identity", stamps, identity.to_json())
        hashes.save_later()
        return identity

    def _identify(self, hashes: Hashes) -> Identity:
        """Read and hash all the data, and return its identity."""
        domains, report = self._contents.domains, replace(self._report)
        first = next(iter(domains.values())).contents[0]
        kind, shape = _kind_and_shape(first)
        if len(shape) > 2:
            shape = [int(np.prod(shape))]
            report.remarks = [*report.remarks, "Each sample is flattened to a row of features."]
        hashes_columns = not (kind.is_in_files or self._hashes_rows)
        digests = {}
        for name, domain in domains.items():
            if hashes_columns and len(domain.labels) > MANY_ROWS:
                digests[name] = digest_of_columns(domain)
            else:
                digests[name] = digest_of(domain, hashes.of_samples(domain), self.keep_case)
        # This decodes every image, so it is done again only when the samples have changed.
        shared = hashes.recall("overlaps", digests) or self._overlaps(kind, hashes)
        self.levels = hashes.remember("overlaps", digests, shared)["levels"]
        # These two change what is stored of the same files, so the digests must cover them.
        if self.skip_unreadable:
            digests = {name: fingerprint([digest, "skip"]) for name, digest in digests.items()}
        if self.levels:
            digests = {name: fingerprint([digest, self.levels]) for name, digest in digests.items()}
            black, white = self.levels
            report.remarks = [
                *report.remarks,
                f"In 16-bit images, {black} is black and {white} white.",
            ]
        return Identity(
            kind.name,
            digests,
            report.shareable().notes(),
            shape,
            asdict(report),
            counts={name: self._count_labels(domain) for name, domain in domains.items()},
            has_test_parts=any("test" in domain.parts for domain in domains.values()),
            overlaps=shared["overlaps"],
            shared_groups=shared["shared_groups"],
            hashes_rows=self._hashes_rows,
            schema=self._make_schema(),
        )

    def _make_schema(self) -> InputSchema:
        """Return what a model must know to read new data as this data was read."""
        report, changed = self._report, self.settings.changed()
        roles = self.settings.columns.changed("features", "categorical", "ignore")
        if "group" in report.roles:  # it may have been found by its values
            roles["group"] = report.roles["group"][0]
        return InputSchema(
            feature_names=report.feature_keys,
            categories={place: [] for place in self._contents.categories},
            missing=self.settings.missing,
            date_order=report.date_orders[0] if report.date_orders else "auto",
            levels=list(self.levels),
            roles=roles,
            label_settings={
                key: changed[key]
                for key in ("label_map", "letter_case", "split_map")
                if key in changed
            },
        )

    def _overlaps(self, kind: SampleKind, hashes: Hashes) -> Json:
        """Return the samples and groups that the domains share, as fields for an `Identity`.

        The key `levels` is added: the values that become black and white in the sources' 16-bit
        images.
        """
        domains, levels = self._contents.domains, []
        if kind is kinds.IMAGES:
            files: list[Path] = []
            for source in filter(self._sources, domains):
                files += [file for file in domains[source].contents if isinstance(file, Path)]
            levels = images.levels_of(files)
        span, skip = self.settings.groups_span_domains, self.skip_unreadable
        return overlaps.between(domains, kind, hashes, levels, span, skip) | {"levels": levels}

    def _count_labels(self, domain: Domain) -> dict[str, int]:
        """Return the number of a domain's samples that have each label, by its normalised name."""
        counts: Counter[str] = Counter()
        for label, samples in Counter(domain.labels).items():
            counts[name_key(label, self.keep_case)] += samples
        return dict(counts)

    @cached_property
    def _contents(self) -> Contents:
        """Return the data, which is read on first use."""
        try:
            return self._read()
        except NeedsSetting as error:
            raise error.given(self.settings.written()) from None

    def _read(self) -> Contents:
        """Read the tables or class folders, then map and check their labels."""
        report, settings, path = self._report, self.settings, self.path
        files = layout.table_files(path, settings, report)
        contents = self._read_tables(files) if files else self._read_folders()
        domains = contents.domains
        if not domains:
            raise Unavailable(f"No row of {path} has a domain. Fill in that column.")
        labels.map_labels(domains, settings.label_map, path, report, not self._schema)
        if files or "" in {label for domain in domains.values() for label in domain.labels}:
            labels.drop_unlabelled(domains, settings.label_map, path, report)
        if files:
            labels.refuse_regression(domains, path, report)
            labels.match_leading_zeros(domains)
        labels.refuse_misspellings(domains, path, settings.letter_case, settings.mapped_labels())
        if files:
            for domain in domains.values():
                number_rows(domain)
        labels.align_numbering(domains, settings.first_label, path, report)
        labels.refuse_groups_in_two_parts(domains, path, report)
        contents.domains = {name: domains[name] for name in sorted(domains, key=natural)}
        return contents

    def _read_folders(self) -> Contents:
        """Read data that is laid out in class folders, and return its samples by domain."""
        folders = layout.read_folders(self.path, self._report)
        return Contents({name: Domain.of(samples) for name, samples in folders.items()})

    def _read_tables(self, files: list[Path]) -> Contents:
        """Read table or array files, by the model's schema if there is one."""
        from epidg.data.readers import reading  # pyarrow is slow to import

        if schema := self._schema:
            parts = reading.read_parts(files, self.settings, schema=schema)
            tables = [reading.apply_schema(part, schema, self.settings) for part in parts]
        else:
            tables = reading.read_alike(files, self.settings, self._as_images, self._sources)
        contents = Contents(domains_of(tables, self.settings, self._report))
        for table in tables:
            for name, texts in table.categories.items():
                contents.categories.setdefault(table.names.index(name), {}).update(texts)
        return contents
