"""What the pipeline asks of a kind of sample. The defaults suit samples stored as float32 rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from epidg.core.files import Json
from epidg.data.images import Framing
from epidg.data.samples import BadSample, Form


class InputSettings(Protocol):
    """The settings of a network that decide the shape of its input. `NetworkSettings` has them."""

    @property
    def image_size(self) -> int:
        """The height and the width, in pixels, of the images that the network takes."""
        ...

    @property
    def words(self) -> int:
        """The number of visual words in each codebook by which a video clip is described."""
        ...

    @property
    def needs_windows(self) -> bool:
        """Whether the network takes time windows (steps by channels), and not flat rows."""
        ...


class SampleKind:
    """A kind of sample: how one is decoded and stored, and in what shape a network gets it."""

    name: str  # in the plural, as `config/datasets.yaml`, stored files and messages write it
    form: Form  # what a network is given, which decides the networks that can be used
    suggested_network = "mlp"  # for the error about a network that cannot be used
    unusable = "unusable sample"  # what a table's notes call a sample that was skipped
    uses_codebooks = False  # whether training first turns each sample into a bag of words
    samples_per_task = 64  # that one thread decodes at a time

    @property
    def is_in_files(self) -> bool:
        """Return True if each sample is a file to decode, and False if it is a row of a table."""
        return isinstance(self, FileKind)

    def decode(self, content: Any, size: int | Framing, levels: Sequence[int]) -> np.ndarray:
        """Return one sample's values as they are stored, or raise `BadSample`.

        `size` and `levels` matter only for images: see `images.decode`.
        """
        if isinstance(content, Path):
            raise BadSample(f"it is a file, but the dataset's kind is {self.name}")
        return np.asarray(content, dtype=np.float32).ravel()

    def decoding_key(self, size: int | Framing) -> object:
        """Return the settings that affect how a sample is decoded, which by default is None.

        They go into the hash that names the prepared data, so a change makes it be prepared again.
        """
        return None

    def stored_bytes(self, network: InputSettings, shape: Sequence[int]) -> int:
        """Return the size on disk of one prepared sample. `shape` is as in `input_shape`."""
        return 4 * math.prod(shape) if shape else 0

    def input_shape(self, network: InputSettings, shape: Sequence[int]) -> tuple[int, ...]:
        """Return the shape in which this network gets one sample, or () if that is unknown.

        `shape` is that of a row or a window in the data. It is empty if the data does not say.
        """
        if network.needs_windows or not shape:
            return tuple(shape)
        return (math.prod(shape),)

    def model_metadata(self) -> Json:
        """Return the entries of a model's metadata which say that it takes this kind."""
        return {}  # the shape of the model's input says it

    def require_libraries(self) -> None:
        """Raise `Unavailable` if a library that `decode` needs is not installed."""

    def is_blank(self, values: np.ndarray, is_own_data: bool) -> bool:
        """Return True if a decoded sample shows nothing, like a black image. By default none does.

        The number of such samples is reported with the results.
        """
        return False

    def remark_on_blanks(self, domain: str, count: int) -> str:
        """Return the note that says how many of a domain's samples are blank."""
        return f"Blank in {domain}: {count:,} of the {self.name}."


class FileKind(SampleKind, ABC):
    """A kind whose samples are files in class folders, or files that a table lists."""

    noun: str  # one such file, for messages
    shape: tuple[int, ...] = ()  # of the row or window that `decode` returns flattened, if it does
    version = 1  # Raise it when the same file would be decoded to other values.

    @abstractmethod
    def matches(self, file_name: str) -> bool:
        """Return True if a file with this name is a sample of this kind."""

    @abstractmethod
    def decode(self, content: Any, size: int | Framing, levels: Sequence[int]) -> np.ndarray:
        """Return one file's values as they are stored, or raise `BadSample`."""

    def decoding_key(self, size: int | Framing) -> object:
        """Return the version of the decoding, so that a new one prepares the data again."""
        return self.version

    def model_metadata(self) -> Json:
        """Return the kind's name with the version of its decoding, like `{"videos": 1}`."""
        return {self.name: self.version}


KINDS: dict[str, SampleKind] = {}


def register(kind: type[SampleKind]) -> type[SampleKind]:
    """Add a kind of sample to `KINDS`. Use it as a decorator of the class."""
    KINDS[kind.name] = kind()
    return kind
