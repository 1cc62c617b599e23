"""Hospital readmission (Strack et al. 2014), with the split of TableShift (Gardner et al. 2023)."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from epidg.core.files import Json
from epidg.data.benchmarks.benchmark import Benchmark
from epidg.data.readers.table import column_key
from epidg.data.samples import Sample, name_key

if TYPE_CHECKING:
    import pandas as pd

EMERGENCY_ROOM = 7  # in `admission_source_id`
RANDOM_STATE = 264738  # TableShift's
RARE = 0.01  # of the training rows. A category with fewer is pooled with the other rare ones.
_NO_FEATURES = ["encounter_id", "patient_nbr", "admission_source_id", "readmitted"]


class Readmission(Benchmark):
    """Patients who came through the emergency room are one domain, and all others the second."""

    def read(self, domain: str) -> list[Sample]:
        """Return a domain's hospital stays as rows, labelled by whether the patient came back."""
        stays, features = self._stays, self._features[0]
        is_target = stays.admission_source_id.to_numpy() == EMERGENCY_ROOM
        labels = np.where(stays.readmitted == "NO", "not readmitted", "readmitted").tolist()
        rows = np.flatnonzero(is_target if domain == "emergency_room" else ~is_target)
        lines = stays.index.to_numpy() + 2
        return [Sample(f"line {lines[n]}", labels[n], features[n], self._parts[n]) for n in rows]

    def column_metadata(self, domain: str) -> Json:
        """Return the `feature_names` and the common `categories`, which all domains share."""
        return self._features[1]

    @cached_property
    def _stays(self) -> "pd.DataFrame":
        """Return the table of hospital stays, without those whose race is unknown."""
        import pandas as pd

        file = self.require("", "diabetic_data.csv")
        diagnoses = dict.fromkeys(["diag_1", "diag_2", "diag_3"], str)
        stays = pd.read_csv(file, dtype=diagnoses, keep_default_na=False, low_memory=False)
        return stays[stays["race"] != "?"]

    @cached_property
    def _parts(self) -> np.ndarray:
        """Return `train`, `val` or `test` for each hospital stay, drawn as TableShift does.

        The stays of one patient may fall into different parts.
        """
        from sklearn.model_selection import train_test_split

        is_target = self._stays["admission_source_id"].to_numpy() == EMERGENCY_ROOM
        sources, target = np.flatnonzero(~is_target), np.flatnonzero(is_target)
        train, held_out = train_test_split(sources, test_size=0.2, random_state=RANDOM_STATE)
        validation, _ = train_test_split(held_out, test_size=0.5, random_state=RANDOM_STATE)
        _, unused = train_test_split(target, test_size=0.1, random_state=RANDOM_STATE)
        parts = np.full(len(is_target), "test", object)
        parts[train], parts[validation], parts[unused] = "train", "val", "val"
        return parts

    @cached_property
    def _features(self) -> tuple[np.ndarray, Json]:
        """Return a matrix with a row of features for each hospital stay, and its metadata.

        The metadata has the columns' names, and the categories that are common in the training
        rows.
        """
        import pyarrow as pa

        from epidg.data.readers.columns.values import categories

        table, common, columns = self._stays.drop(columns=_NO_FEATURES), {}, []
        for place, (_, cells) in enumerate(table.items()):
            if cells.dtype.kind in "if":
                columns.append(cells.to_numpy())
                continue
            codes, texts = categories(pa.chunked_array([cells.tolist()]), with_na=False)
            in_training = codes[self._parts == "train"]
            common[str(place)] = sorted(
                name_key(text)
                for code, text in texts.items()
                if np.mean(in_training == code) >= RARE
            )
            columns.append(codes)
        names = [column_key(str(name)) for name in table.columns]
        rows = np.stack(columns, axis=1).astype(np.float32)
        return rows, {"feature_names": names, "categories": common}
