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
    """A summary of a dataset that is enough to plan and name every run without the data."""

    kind: str  # the name of its kind of sample
    digests: dict[str, str]  # by domain
    notes: list[str] = field(default_factory=list)  # for the caption: what was left out, and so on
    shape: list[int] = field(default_factory=list)  # of a row or a window, if it is known
    read_report: Json = field(default_factory=dict)  # how own data was read: see `ReadReport`
    # The number of samples by domain and label. Only the user's own data has it.
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    has_test_parts: bool = False  # whether the data itself marks some samples for testing
    # By a domain and another one: which samples the other has too, as compressed flags.
    overlaps: dict[str, dict[str, str]] = field(default_factory=dict)
    # By a domain and another one that share groups: whether the data itself gives both of them a
    # validation part, with each shared group on the same side in both.
    shared_groups: dict[str, dict[str, bool]] = field(default_factory=dict)
    hashes_rows: bool = True  # whether even large domains are hashed row by row, as they once were
    schema: InputSchema = field(default_factory=InputSchema)  # to read new data in the same way

    @classmethod
    def from_json(cls, stored: Json) -> "Identity":
        """Rebuild a dataset's summary from the JSON that this or an earlier release stored."""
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
        """Return this summary of a dataset as JSON to store. `read_report` is named `account`."""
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
        """Return the hash that names the folder of a domain's decoded samples.

        It changes with the domain's data, and with how that is decoded, such as the image size.
        """
        decoding = self.sample_kind.decoding_key(image_size)
        return _prepared(VERSION, domain, self.digests[domain], decoding)

    def summary_lines(self, limit: int = 15) -> list[str]:
        """Say how the data was read, with at most `limit` items in each list."""
        return (
            ReadReport.from_json(self.read_report).lines(limit) if self.read_report else self.notes
        )

    def shareable(self) -> "Identity":
        """Return a copy without the names of files, which is safe to commit or to send."""
        read_report = self.read_report and asdict(
            ReadReport.from_json(self.read_report).shareable()
        )
        return replace(self, read_report=read_report)

    def seen_in(self, sources: Iterable[str], target: str) -> np.ndarray:
        """Return the row numbers of the target's samples that overlap with any of these sources.

        A sample overlaps if a source has a copy of it, or has its group, such as the same patient.
        """
        flags_by_source = self.overlaps.get(target, {})
        rows = [
            unpacked_flags(flags_by_source[name]) for name in sources if name in flags_by_source
        ]
        return np.unique(np.concatenate(rows)) if rows else np.arange(0)

    def for_seed(self, seed: int) -> "Identity":
        """Return the identity of the data that a `per_seed` dataset generates for a seed."""
        digests = {domain: fingerprint([digest, seed]) for domain, digest in self.digests.items()}
        return replace(self, digests=digests)


def packed_flags(flags: np.ndarray) -> str:
    """Compress an array of booleans into a text that JSON can hold."""
    return b64encode(zlib.compress(np.packbits(flags).tobytes())).decode()


def unpacked_flags(packed: str) -> np.ndarray:
    """Return the positions that were True in the array that `packed_flags` compressed."""
    raw = zlib.decompress(b64decode(packed))
    return np.flatnonzero(np.unpackbits(np.frombuffer(raw, np.uint8)))


@cache  # planning asks for each run of a study
def _prepared(*identity: object) -> str:
    """Return the fingerprint of these values, and cache it."""
    return fingerprint(identity)


class Dataset(ABC):
    """The base class of the benchmarks and of the user's own data."""

    name: str  # of the folder that holds its prepared stores
    title: str
    credit: str = ""
    settings_place: str = IN_THE_STUDY  # for messages that name a setting as the cure
    by_content: bool = False  # whether `identity` reads the data, so that it must be recorded
    show_samples: bool = True
    skip_unreadable: bool = False
    keep_case: bool = False
    levels: Sequence[int] = ()  # the values of black and white in 16-bit images. Set by `identity`.
    per_seed: bool = False  # whether each seed generates samples of its own
    seed: int = 0  # the seed for which a `per_seed` dataset generates its samples

    @property
    def is_in_memory(self) -> bool:
        """Return True if this process has parsed the data, so that preparing it is cheap here."""
        return False

    def for_seed(self, seed: int) -> Self:
        """Return the dataset as this seed generates it. Most datasets are the same for all."""
        if not self.per_seed:
            return self
        dataset = copy.copy(self)
        dataset.seed = seed
        return dataset

    @abstractmethod
    def identity(self) -> Identity:
        """Return a summary of the data, such as its kind of sample and each domain's digest.

        Runs are planned and named from this summary alone.
        """

    @abstractmethod
    def samples(self, domain: str) -> list[Sample]:
        """Return a domain's samples, in the same order for every packaging and file system."""

    def domain(self, name: str) -> Domain:
        """Return a domain's samples as one `Domain`, with a list of names, of labels and so on."""
        return Domain.of(self.samples(name))

    @abstractmethod
    def missing(self, domains: list[str]) -> str:
        """Return a message that says why these domains are not on disk, or "" if they are."""

    def missing_everything(self) -> bool:
        """Return True if the dataset as a whole cannot be read from this disk."""
        return bool(self.missing([]))

    def download_size(self, domains: list[str]) -> list[int | None] | None:
        """Return the size in bytes of each file that `fetch` would download.

        An unknown size is None. The whole result is None if a missing file cannot be downloaded.
        """
        return None if self.missing(domains) else []

    @abstractmethod
    def fetch(self, domains: list[str], progress: Progress, download: bool = True) -> None:
        """Download and unpack what is missing, or raise Unavailable or DownloadFailed."""

    def remarks(self, domain: str) -> list[str]:
        """Return notes for the results about the copy of a domain that `samples` has read."""
        return []

    def column_metadata(self, domain: str) -> Json:
        """Return the `feature_names` and `categories` for a domain's store, if it has any."""
        return {}

    def store_path(self, identity: Identity, domain: str, image_size: int | Framing) -> Path:
        """Return the folder of a domain's prepared store, whether or not it exists yet."""
        return PREPARED / self.name / f"{slug(domain)}-{identity.prepared(domain, image_size)}"
