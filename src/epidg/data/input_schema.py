"""What a model's input is, so that new data can be read exactly as its training data was.

The reader of a study's data makes the schema, and the model's file stores it. It holds no cell of
the data, except that a model's schema names the categories that the model knows.
"""

from dataclasses import dataclass, field

from epidg.core.files import Json
from epidg.data.samples import category_code

# The values that stand for a gap: in every column, or column by column.
GapMarks = list[str] | dict[str, list[str]]


@dataclass(frozen=True)
class InputSchema:
    """The shape and the columns of a model's input, and the settings for reading its cells."""

    shape: tuple[int, ...] = ()  # of one sample as the model takes it. Training fills it in.
    feature_names: list[str] = field(default_factory=list)  # empty if the data names none
    # The features that are categories, by their places. Training fills in each one's values.
    categories: dict[int, list[str]] = field(default_factory=dict)
    missing: GapMarks = field(default_factory=list)
    date_order: str = "auto"  # `day` or `month`, whichever comes first in a date like 01/02/2024
    levels: list[int] = field(default_factory=list)  # black and white in dim 16-bit images
    roles: dict[str, str] = field(default_factory=dict)  # the columns of the label, group and so on
    label_settings: Json = field(default_factory=dict)  # `label_map`, `letter_case`, `split_map`

    @classmethod
    def from_json(cls, stored: Json) -> "InputSchema":
        """Rebuild the description of a model's input from its metadata, or from `to_json`."""
        reading, label_settings = stored.get("reading", {}), dict(stored.get("dataset", {}))
        categories = stored.get("categories", {})
        return cls(
            shape=tuple(stored.get("input_shape", ())),
            feature_names=stored.get("feature_names", []),
            categories={int(place): list(codes) for place, codes in categories.items()},
            missing=reading.get("missing", []),
            date_order=reading.get("date_order", "auto"),
            levels=reading.get("levels", []),
            roles=label_settings.pop("columns", {}),
            label_settings=label_settings,
        )

    def table_settings(self) -> Json:
        """Return the settings `missing` and `date_order`, to read new data like the old."""
        return {"missing": self.missing, "date_order": self.date_order}

    def to_json(self) -> Json:
        """Return the schema as a part of a model's metadata. Empty values are left out."""
        reading: Json = {"levels": self.levels, "missing": self.missing}
        if self.date_order != "auto":
            reading["date_order"] = self.date_order
        return _without_empty_values(
            {
                "input_shape": list(self.shape),
                "feature_names": self.feature_names,
                # A program that runs an exported model needs each category's code.
                "categories": {
                    str(place): {text: category_code(text) for text in texts}
                    for place, texts in self.categories.items()
                },
                "reading": _without_empty_values(reading),
                "dataset": _without_empty_values(self.label_settings | {"columns": self.roles}),
            }
        )


def _without_empty_values(content: Json) -> Json:
    """Return a copy of a dict without the keys whose values are empty, zero or None."""
    return {key: value for key, value in content.items() if value}
