"""Files and folders as batches for a model. Images are read only as they are needed."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from epidg.core.errors import UserError
from epidg.core.wording import join_truncated
from epidg.data import images
from epidg.data.folders import files_under
from epidg.data.tables import reading
from epidg.data.tables.table import Columns, Table, Unlabelled
from epidg.serving.predictor import Predictor

Batch = tuple[list[str], Tensor]  # the samples' names, and the samples
Skip = Callable[[str], None]  # is told why a file is left out

IMAGES, ROWS = 32, 1024  # in a batch


def batches(predictor: Predictor, paths: list[Path], skip: Skip) -> Iterator[Batch]:
    if absent := [path for path in paths if not path.exists()]:
        raise UserError(f"There is no {join_truncated(absent)}. Check the path.")

    def wanted(file: Path) -> bool:
        if predictor.takes_images:
            return images.is_image(file.name)
        return file.suffix.lower() in reading.SUFFIXES

    def files() -> Iterator[Path]:
        for path in paths:
            found = filter(wanted, files_under(path)) if path.is_dir() else iter([path])
            if (first := next(found, None)) is None:
                kind = "images" if predictor.takes_images else "feature files"
                skip(f"{path} holds no {kind}, which is what this model takes.")
            else:
                yield first
                yield from found

    return (_images if predictor.takes_images else _rows)(predictor, files(), skip)


def _images(predictor: Predictor, files: Iterator[Path], skip: Skip) -> Iterator[Batch]:
    def read(file: Path) -> Tensor | str:
        try:
            return predictor.preprocess(file)
        except UserError as error:
            return str(error)

    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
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


def _rows(predictor: Predictor, files: Iterator[Path], skip: Skip) -> Iterator[Batch]:
    for file in files:
        try:
            tables = _tables(file, predictor.shape[0], predictor.about.get("feature_names", []))
        except UserError as error:
            # The readers' cures are settings of a study, and there is none here.
            cure = "Or save just the model's features, with their names above them."
            skip(f"{error} {cure}" if "in the study" in str(error) else str(error))
            continue
        for table in tables:
            assert table.features is not None
            part = table.unit.removesuffix("row").removesuffix("line")
            names = [f"{file}:{part}{number}" for number in table.numbers]
            for start in range(0, len(names), ROWS):
                yield (
                    names[start : start + ROWS],
                    torch.tensor(table.features[start : start + ROWS]),
                )


def _tables(file: Path, width: int, names: list[str]) -> list[Table]:
    """Named features are matched by name, and others by their place."""
    if images.is_image(file.name):
        raise UserError(f"{file} is an image, but this model takes rows of {width} features.")
    if names and file.suffix.lower() in reading.DELIMITED | reading.PARQUET:
        with suppress(UserError):
            return reading.read_tables(
                file, Unlabelled(width=width, columns=Columns(features=names))
            )
    tables = reading.read_tables(file, Unlabelled(width=width))
    for table in tables:
        if (found := 0 if table.features is None else table.features.shape[1]) != width:
            raise UserError(f"{file} has {found} features, but the model takes {width}.")
        if set(table.names) & set(names) and table.names != names:
            lacking = join_truncated(name for name in names if name not in table.names)
            raise UserError(f"{file} lacks the model's feature {lacking}. Add it, or rename one.")
    return tables
