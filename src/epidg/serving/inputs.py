"""Files and folders as batches for a model. Images and clips are read only as they are needed."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from epidg.core.wording import join_truncated
from epidg.data import images
from epidg.data.kinds import FILE_KINDS
from epidg.data.readers import suffixes
from epidg.data.readers.folders import files_under
from epidg.errors import UserError
from epidg.serving import rows
from epidg.serving.predictor import Predictor
from epidg.training.devices import usable_cores

Batch = tuple[list[str], Tensor]  # the samples' names, and the samples

Skip = Callable[[str], None]  # is told why a file is left out

IMAGES, ROWS = 32, 1024  # in a batch


def batches(
    predictor: Predictor, paths: list[Path], skip: Skip, id_column: str = "", encoding: str = "auto"
) -> Iterator[Batch]:
    media = FILE_KINDS.get(predictor.kind.name)
    if id_column and media:
        raise UserError(f"--id names a column of a table, but this model takes {media.name}.")
    if absent := [path for path in paths if not path.exists()]:
        raise UserError(f"There is no {join_truncated(absent)}. Check the path.")

    def wanted(file: Path) -> bool:
        if media:
            return media.matches(file.name)
        return file.suffix.lower() in suffixes.ALL - {".txt"}

    def files() -> Iterator[Path]:
        for path in paths:
            found = filter(wanted, files_under(path)) if path.is_dir() else iter([path])
            if (first := next(found, None)) is None:
                kind = media.name if media else "feature files"
                skip(f"{path} holds no {kind}, which is what this model takes.")
            else:
                yield first
                yield from found

    if media:
        return _decoded(predictor, files(), skip)
    return _rows(predictor, files(), skip, id_column, encoding)


def _decoded(predictor: Predictor, files: Iterator[Path], skip: Skip) -> Iterator[Batch]:
    def read(file: Path) -> Tensor | str:
        try:
            return predictor.preprocess(file)
        except UserError as error:
            return str(error)

    with ThreadPoolExecutor(min(8, usable_cores())) as pool:
        while chunk := list(islice(files, IMAGES)):
            names, samples = [], []
            for file, sample in zip(chunk, pool.map(read, chunk), strict=True):
                if isinstance(sample, str):
                    skip(sample)
                else:
                    names.append(str(file))
                    samples.append(sample)
            if samples:
                yield names, torch.stack(samples)


def _rows(
    predictor: Predictor, files: Iterator[Path], skip: Skip, id_column: str, encoding: str
) -> Iterator[Batch]:
    for file in files:
        try:
            if images.is_image(file.name):
                raise UserError(f"{file} is an image, but this model takes rows of features.")
            tables = rows.read(file, predictor.schema, id_column, encoding)
        except (UserError, OSError) as error:
            skip(str(error))
            continue
        for names, x in tables:
            for start in range(0, len(names), ROWS):
                yield names[start : start + ROWS], x[start : start + ROWS]
