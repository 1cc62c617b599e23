"""The user's own data. Its identity is its content."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from epidg.core.errors import Unavailable
from epidg.core.files import Json, fingerprint, read_json, remove
from epidg.core.progress import Progress
from epidg.core.project import RESULTS, user_path
from epidg.core.text import slug
from epidg.data import labels, layout, leaks
from epidg.data.account import Account
from epidg.data.dataset import VERSION, Dataset, Identity
from epidg.data.folders import listing
from epidg.data.hashes import Hashes, digest_of, stamp
from epidg.data.prepare import prepare, staged_path
from epidg.data.samples import Domain, Kind, Sample, name_key, natural
from epidg.data.tables.domains import domains_of, named_by_file, number_rows
from epidg.data.tables.table import TableSettings, label_text


class OwnSettings(TableSettings):
    path: str  # The data's folder or table. A relative path starts from the project's folder.
    # Leave out images that cannot be read, and count them in the notes.
    skip_unreadable: bool = False
    # What to do if one domain has the classes `A` and `a`. `auto` refuses them, `ignore` makes them
    # one class, and `keep` makes them two.
    letter_case: Literal["auto", "ignore", "keep"] = "auto"
    # The number that each domain counts its classes from, like `{site_a: 0, site_b: 1}`.
    first_label: dict[str, int] = {}
    # New labels for old ones: `{10: 0}` for all domains, or `{west: {10: 0}}` for one. `~` as the
    # new label leaves the samples out.
    label_map: labels.LabelMap = {}
    positive: str = ""  # The positive class of two. By default it is the rarer in the sources.
    show_samples: bool = False  # put a grid of your images in the report

    def identity(self) -> Json:
        """Return the settings that decide which samples are read."""
        return self.changed("show_samples", "positive")


@dataclass
class Contents:
    domains: dict[str, Domain]
    categories: dict[int, dict[float, str]] = field(default_factory=dict)  # by column, then code


class OwnData(Dataset):
    by_content = True

    def __init__(
        self,
        settings: OwnSettings,
        as_images: bool = False,
        is_source: Callable[[str], bool] = lambda domain: True,
    ) -> None:
        """With `as_images`, arrays of pixels are images: the study's network needs those."""
        self.settings, self._as_images, self._is_source = settings, as_images, is_source
        self._account = Account()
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
        return self.domain(domain).samples()

    def domain(self, name: str) -> Domain:
        domains = self._contents.domains
        return domains.get(name) or next(domains[d] for d in domains if label_text(d) == name)

    @property
    def holds_pixels(self) -> bool:
        """Whether its arrays look like images: they have a short last or first axis of colours."""
        first = next(iter(self._contents.domains.values())).contents[0]
        return np.ndim(first) == 3 and bool({1, 3} & set(np.shape(first)[::2]))  # type: ignore[arg-type]

    def about_columns(self, domain: str) -> Json:
        about: Json = {"feature_names": names} if (names := self._account.feature_keys) else {}
        for column, texts in self._contents.categories.items():
            codes = np.unique(np.asarray(self.domain(domain).contents)[:, column]).tolist()
            found = sorted(texts[code] for code in codes if code in texts)
            about.setdefault("categories", {})[str(column)] = found
        return about

    def identity(self) -> Identity:
        if reason := self.missing([]):
            raise Unavailable(reason)
        hashes = Hashes(VERSION, self.settings.identity(), self._as_images)
        # Feature files are slow to parse, so what they came to is remembered as a whole.
        files = [self.path] if self.path.is_file() else sum(listing(self.path), [])
        stamps = [[str(f), *stamp(f), self._is_source(f.stem)] for f in files if f.exists()]
        if found := hashes.recall("counted identity", stamps):
            return self._as_in_earlier_runs(Identity(**found))
        read = self._identify(hashes)
        identity = self._as_in_earlier_runs(read)
        if all(isinstance(d.contents, np.ndarray) for d in self._contents.domains.values()):
            hashes.remember("counted identity", stamps, asdict(read))
        hashes.save()
        if identity.kind != "images":
            self._stage(identity)
        return identity

    def _identify(self, hashes: Hashes) -> Identity:
        domains, account = self._contents.domains, replace(self._account)
        samples = {name: hashes.of_samples(domain) for name, domain in domains.items()}
        digests = {
            name: digest_of(domains[name], samples[name], self.keep_case) for name in domains
        }
        if self.skip_unreadable:
            digests = {domain: fingerprint([digest, "skip"]) for domain, digest in digests.items()}
        account.warnings = account.warnings + leaks.warnings(domains, samples, within=False)
        first = next(iter(domains.values())).contents[0]
        shape = list(first.shape) if isinstance(first, np.ndarray) and first.dtype != "u1" else []
        kind: Kind = "images" if not shape else "windows" if len(shape) == 2 else "features"
        if len(shape) > 2:
            shape = [int(np.prod(shape))]
            account.remarks = [*account.remarks, "Each sample is flattened to a row of features."]
        counts = {name: self._count_labels(domain) for name, domain in domains.items()}
        tested = any("test" in domain.parts for domain in domains.values())
        return Identity(kind, digests, account.notes(), shape, asdict(account), counts, tested)

    def _count_labels(self, domain: Domain) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for label, samples in Counter(domain.labels).items():
            counts[name_key(label, self.keep_case)] += samples
        return dict(counts)

    def _stage(self, identity: Identity) -> None:
        stores = {domain: self.store_path(identity, domain, 0) for domain in identity.digests}
        staged = {d: staged_path(store) for d, store in stores.items() if not store.exists()}
        with suppress(OSError):  # it only saves time
            for folder in {path.parent for path in staged.values()}:
                remove(folder)
            prepare(self, staged, identity.kind, 0)

    def _as_in_earlier_runs(self, identity: Identity) -> Identity:
        """A digest holds neither a domain's name nor its columns', but the project's runs do."""

        def stored(domain: str, digest: str) -> Json | None:
            store = self.store_path(replace(identity, digests={domain: digest}), domain, 0)
            files = [*sorted(RESULTS.glob(f"*/domains/{store.name}.json")), store / "store.json"]
            return next((read_json(file) for file in files if file.exists()), None)

        digests, counts, names = {}, {}, identity.account["feature_keys"]
        for domain, digest in identity.digests.items():
            counted = identity.counts[domain]
            # Format 1 dropped the zeros of `007`. Where it has runs, that name stays.
            short = label_text(domain)
            is_clear = [label_text(other) for other in identity.digests].count(short) == 1
            if short != domain and is_clear and any(RESULTS.glob(f"*/domains/{slug(short)}-*")):
                domain = short
            if names:  # a model that knows the columns by other names must not be taken for this
                renamed, earlier = fingerprint([digest, names]), stored(domain, digest)
                if (
                    earlier.get("feature_names", names) != names
                    if earlier
                    else stored(domain, renamed)
                ):
                    digest = renamed
            digests[domain], counts[domain] = digest, counted
        return replace(identity, digests=digests, counts=counts)

    @cached_property
    def _contents(self) -> Contents:
        account, settings, path = self._account, self.settings, self.path
        files = layout.table_files(path, settings, account)
        contents = self._read_tables(files) if files else self._read_folders()
        domains = contents.domains
        if not domains:
            raise Unavailable(f"No row of {path} has a domain. Fill in that column.")
        labels.map_labels(domains, settings.label_map, path, account)
        if files or "" in {label for domain in domains.values() for label in domain.labels}:
            labels.drop_unlabelled(domains, settings.label_map, path, account)
        if settings.letter_case == "auto":
            labels.check_letter_case(domains, path)
        if files:
            labels.refuse_regression(domains, path, account)
            for domain in domains.values():
                number_rows(domain)
        labels.align_numbering(domains, settings.first_label, path, account)
        leaks.refuse_cut_groups(domains, path)
        contents.domains = {name: domains[name] for name in sorted(domains, key=natural)}
        return contents

    def _read_folders(self) -> Contents:
        folders = layout.read_folders(self.path, self._account)
        return Contents({name: Domain.of(samples) for name, samples in folders.items()})

    def _read_tables(self, files: list[Path]) -> Contents:
        from epidg.data.tables.reading import read_alike  # pyarrow is slow to import

        tables = read_alike(
            files, self.settings, self._as_images, lambda t: self._is_source(named_by_file(t)[0])
        )
        contents = Contents(domains_of(tables, self.settings, self._account))
        for table in tables:
            for name, texts in table.categories.items():
                contents.categories.setdefault(table.names.index(name), {}).update(texts)
        return contents
