"""What the rest of the pipeline knows about a dataset, be it a benchmark or the user's own."""

import copy
import zlib
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from epidg.core.files import Json, fingerprint
from epidg.core.progress import Progress
from epidg.core.text import slug
from epidg.data.cures import IN_THE_STUDY
from epidg.data.images import Framing
from epidg.data.input_schema import InputSchema
from epidg.data.kinds import KINDS, SampleKind
from epidg.data.kinds.base import InputSettings
from epidg.data.read_report import ReadReport
from epidg.data.samples import Domain, Sample
from epidg.project import PREPARED

VERSION = 1  # of reading, resizing and splitting. Raising it prepares and trains everything anew.


@dataclass(frozen=True)
class Identity:
    """Enough to plan and to name every run, with no data on disk."""

    kind: str  # the name of its kind of sample
    digests: dict[str, str]  # by domain
    notes: list[str] = field(default_factory=list)  # for the caption: what was left out, and so on
    shape: list[int] = field(default_factory=list)  # of a row or a window, if it is known
    read_report: Json = field(default_factory=dict)  # how own data was read: see `ReadReport`
    counts: dict[str, dict[str, int]] = field(
        default_factory=dict
    )  # own data's, by domain and label
    has_test_parts: bool = False  # whether the data names any
    # By a domain and another one: which samples the other has too, as compressed flags.
    overlaps: dict[str, dict[str, str]] = field(default_factory=dict)
    # By a domain and another one that share groups: whether the data itself gives both of them a
    # validation part, with each shared group on the same side in both.
    shared_groups: dict[str, dict[str, bool]] = field(default_factory=dict)
    hashes_rows: bool = True  # also those of large domains, as the first releases did
    schema: InputSchema = field(default_factory=InputSchema)  # for reading new data alike

    @classmethod
    def from_json(cls, stored: Json) -> "Identity":
        fields = dict(stored)
        report = fields.pop("account", {})
        # The first releases had no `schema`, but stored these two parts of it.
        older = {
            "reading": fields.pop("reading", {}),
            "feature_names": report.get("feature_keys", []),
        }
        schema = InputSchema.from_json(fields.pop("schema", older))
        return cls(read_report=report, schema=schema, **fields)

    def to_json(self) -> Json:
        """Return it as it is stored, where the read report's key is `account`."""
        stored = asdict(self) | {"schema": self.schema.to_json()}
        return {"account": stored.pop("read_report"), **stored}

    @property
    def sample_kind(self) -> SampleKind:
        """Return the object that knows how this data's samples are decoded and stored."""
        return KINDS[self.kind]

    def input_shape(self, network: InputSettings, width: int = 0) -> tuple[int, ...]:
        """Return the shape in which this network gets one sample, or () if that is unknown.

        Give the `width` of a row once it has been read, since a benchmark may not state it.
        """
        return self.sample_kind.input_shape(network, self.shape or ([width] if width else []))

    def prepared(self, domain: str, image_size: int | Framing) -> str:
        """Return the fingerprint of a domain's prepared store."""
        decoding = self.sample_kind.decoding_key(image_size)
        return _prepared(VERSION, domain, self.digests[domain], decoding)

    def summary_lines(self, limit: int = 15) -> list[str]:
        """Say how the data was read, with at most `limit` items in each list."""
        return (
            ReadReport.from_json(self.read_report).lines(limit) if self.read_report else self.notes
        )

    def shareable(self) -> "Identity":
        """Return it as it may be committed or sent, which is without the names of files."""
        read_report = self.read_report and asdict(
            ReadReport.from_json(self.read_report).shareable()
        )
        return replace(self, read_report=read_report)

    def seen_in(self, sources: Iterable[str], target: str) -> np.ndarray:
        """Return the rows of the target that these sources have too."""
        known = self.overlaps.get(target, {})
        rows = [unpacked_flags(known[name]) for name in sources if name in known]
        return np.unique(np.concatenate(rows)) if rows else np.arange(0)

    def for_seed(self, seed: int) -> "Identity":
        """Return the identity of the data that a `per_seed` dataset generates for a seed."""
        digests = {domain: fingerprint([digest, seed]) for domain, digest in self.digests.items()}
        return replace(self, digests=digests)


def packed_flags(flags: np.ndarray) -> str:
    return b64encode(zlib.compress(np.packbits(flags).tobytes())).decode()


def unpacked_flags(packed: str) -> np.ndarray:
    """Return the places of the flags that were set."""
    raw = zlib.decompress(b64decode(packed))
    return np.flatnonzero(np.unpackbits(np.frombuffer(raw, np.uint8)))


@cache  # planning asks for each run of a study
def _prepared(*identity: object) -> str:
    return fingerprint(identity)


class Dataset(ABC):
    name: str  # a folder name
    title: str
    credit: str = ""
    settings_place: str = IN_THE_STUDY  # for messages that name a setting as the cure
    by_content: bool = False  # whether `identity` reads the data, so that it must be recorded
    show_samples: bool = True
    skip_unreadable: bool = False
    keep_case: bool = False
    levels: Sequence[int] = ()  # of 16-bit images: black and white. `identity` finds them.
    per_seed: bool = False  # whether each seed generates samples of its own
    seed: int = 0  # the one that `samples` generates them for

    @property
    def is_in_memory(self) -> bool:
        """Return True if this process has parsed the data, so that preparing it is cheap here."""
        return False

    def for_seed(self, seed: int) -> Self:
        if not self.per_seed:
            return self
        dataset = copy.copy(self)
        dataset.seed = seed
        return dataset

    @abstractmethod
    def identity(self) -> Identity: ...

    @abstractmethod
    def samples(self, domain: str) -> list[Sample]:
        """In an order that depends on neither the packaging nor the file system."""

    def domain(self, name: str) -> Domain:
        return Domain.of(self.samples(name))

    @abstractmethod
    def missing(self, domains: list[str]) -> str:
        """Why these domains cannot be read from this disk as it is, or nothing if they can."""

    def missing_everything(self) -> bool:
        return bool(self.missing([]))

    def download_size(self, domains: list[str]) -> list[int | None] | None:
        """The bytes of each file that `fetch` would get. None if one cannot be downloaded."""
        return None if self.missing(domains) else []

    @abstractmethod
    def fetch(self, domains: list[str], progress: Progress, download: bool = True) -> None:
        """Download and unpack what is missing, or raise Unavailable or DownloadFailed."""

    def remarks(self, domain: str) -> list[str]:
        """What a table's reader should know about the copy that `samples` has just read."""
        return []

    def column_metadata(self, domain: str) -> Json:
        """For its store: the `feature_names` and the `categories`, if there are any."""
        return {}

    def store_path(self, identity: Identity, domain: str, image_size: int | Framing) -> Path:
        return PREPARED / self.name / f"{slug(domain)}-{identity.prepared(domain, image_size)}"
