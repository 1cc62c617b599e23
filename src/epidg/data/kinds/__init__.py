"""The kinds of sample: rows of features, windows of a time series, images and video clips.

To add a kind, write a subclass of `SampleKind` or `FileKind` in a file of this folder, mark it with
`@register`, and import that file below.
"""

from epidg.core.files import Json
from epidg.data.kinds import features, images, videos, windows  # noqa: F401
from epidg.data.kinds.base import KINDS, FileKind, SampleKind
from epidg.data.samples import form_of

__all__ = ["FILE_KINDS", "IMAGES", "KINDS", "FileKind", "SampleKind", "of_file", "of_model"]

FILE_KINDS = {name: kind for name, kind in KINDS.items() if isinstance(kind, FileKind)}
IMAGES = FILE_KINDS["images"]


def of_file(name: str) -> FileKind:
    """Return the kind of sample that a file holds, by its name. An unknown ending is an image's."""
    return next((kind for kind in FILE_KINDS.values() if kind.matches(name)), IMAGES)


def of_model(metadata: Json) -> SampleKind:
    """Return the kind of sample that a model takes, from the metadata in the model's file."""
    for kind in FILE_KINDS.values():
        if kind.name in metadata:
            return kind
    return KINDS[form_of(metadata["input_shape"])]
