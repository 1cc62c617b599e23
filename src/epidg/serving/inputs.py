"""Files and folders as batches for a model. Images and clips are read only as they are needed."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path

import torch
from torch import Tensor

from epidg.core.wording import join_truncated
from epidg.data import images
from epidg.data.kinds import FILE_KINDS
from epidg.data.readers import suffixes
from epidg.data.readers.folders import files_under
from epidg.errors import UserError
from epidg.serving import origins, rows
from epidg.serving.origins import Origin
from epidg.serving.predictor import Predictor
from epidg.training.devices import usable_cores

Batch = tuple[list[Origin], Tensor]  # where the samples are from, and the samples

Skip = Callable[[str], None]  # is called with the reason when a file is left out

IMAGES, ROWS = 32, 1024  # in a batch


def batches(
    predictor: Predictor, paths: list[Path], skip: Skip, id_column: str = "", encoding: str = "auto"
) -> Iterator[Batch]:
    """Read these files and folders as batches for the model. `skip` is told of each bad file.

    A table's rows are named by `id_column`, if it is given.
    """
    media = FILE_KINDS.get(predictor.kind.name)
    if id_column and media:
        raise UserError(f"--id names a column of a table, but this model takes {media.name}.")
    if absent := [path for path in paths if not path.exists()]:
        raise UserError(f"There is no {join_truncated(absent)}. Check the path.")

    def wanted(file: Path) -> bool:
        """Return True if the file's ending is that of an input of this model."""
        if media:
            return media.matches(file.name)
        return file.suffix.lower() in suffixes.ALL - {".txt"}

    def files() -> Iterator[tuple[Path, Path]]:
        """Yield each input file, with the one of `paths` under which it was found."""
        for path in paths:
            matching = filter(wanted, files_under(path)) if path.is_dir() else iter([path])
            if (first := next(matching, None)) is None:
                kind = media.name if media else "feature files"
                skip(f"{path} holds no {kind}, which is what this model takes.")
            else:
                yield from ((file, path) for file in chain([first], matching))

    if media:
        return _decoded(predictor, files(), skip)
    return _rows(predictor, (file for file, _ in files()), skip, id_column, encoding)


def _decoded(
    predictor: Predictor, files: Iterator[tuple[Path, Path]], skip: Skip
) -> Iterator[Batch]:
    """Decode images or clips in several threads, and yield them in batches.

    `files` yields each file together with the path that the user gave for it.
    """

    def read(file: Path) -> Tensor | str:
        """Return the preprocessed sample, or the reason why the file cannot be read."""
        try:
            return predictor.preprocess(file)
        except UserError as error:
            return str(error)

    with ThreadPoolExecutor(min(8, usable_cores())) as pool:
        while chunk := list(islice(files, IMAGES)):
            described, samples = [], []
            decoded = pool.map(read, [file for file, _ in chunk])
            for (file, given), sample in zip(chunk, decoded, strict=True):
                if isinstance(sample, str):
                    skip(sample)
                else:
                    described.append(origins.of_file(file, given, tuple(predictor.classes)))
                    samples.append(sample)
            if samples:
                yield described, torch.stack(samples)


def _rows(
    predictor: Predictor, files: Iterator[Path], skip: Skip, id_column: str, encoding: str
) -> Iterator[Batch]:
    """Read each file as a table of the model's features, and yield its rows in batches."""
    for file in files:
        try:
            if images.is_image(file.name):
                raise UserError(f"{file} is an image, but this model takes rows of features.")
            tables = rows.read(file, predictor.schema, id_column, encoding)
        except (UserError, OSError) as error:
            skip(str(error))
            continue
        for described, x in tables:
            for start in range(0, len(described), ROWS):
                yield described[start : start + ROWS], x[start : start + ROWS]
