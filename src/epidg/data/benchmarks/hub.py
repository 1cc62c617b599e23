"""Images in Parquet files, as the Hugging Face hub stores them."""

import json
from collections.abc import Iterator
from pathlib import Path

from epidg.data.samples import Sample, name_key


def read_parquet(file: Path, domains: list[str] | None = None) -> Iterator[Sample]:
    """Yield the samples in a Parquet file: all, or those whose domain is in `domains`.

    The labels are the classes' names if the file has them, and otherwise their numbers.
    """
    import pyarrow.parquet as pq

    parquet = pq.ParquetFile(file)
    schema = parquet.schema_arrow
    column = "img" if "img" in schema.names else "image"
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    names = metadata.get("info", {}).get("features", {}).get("label", {}).get("names")
    wanted = {name_key(domain) for domain in domains or []}
    number = 0
    for batch in parquet.iter_batches(256):
        for row in batch.to_pylist():
            number += 1
            if not wanted or name_key(row["domain"]) in wanted:
                label = names[row["label"]] if names else str(row["label"])
                name = Path(row[column].get("path") or str(number)).name
                yield Sample(name, label, row[column]["bytes"])
