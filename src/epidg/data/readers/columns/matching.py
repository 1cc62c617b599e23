"""Find a model's features and roles among the columns of new data."""

import math

from epidg.core.wording import join_truncated
from epidg.data.input_schema import InputSchema
from epidg.data.readers.columns import ids
from epidg.data.readers.parsing.frame import Frame
from epidg.data.readers.table import Columns, TableSettings, Unlabelled, column_key
from epidg.errors import UserError


def columns_for_model(frame: Frame, settings: TableSettings, schema: InputSchema) -> Columns:
    """Return the `columns` setting that reads a frame of new data for a trained model.

    Named features are matched by name, and others by position. The user's own settings come first.
    New data need not have every column of the training data, such as that of the domains.
    """
    keys, names = set(map(column_key, frame.names)), schema.feature_names
    given = settings.columns.changed()
    roles = {
        role: name
        for role, name in schema.roles.items()
        if column_key(name) in {*keys, "first", "last"} and not isinstance(settings, Unlabelled)
    }
    lacking, width = [name for name in names if name not in keys], math.prod(schema.shape)
    if "path" in roles or "path" in given or len(schema.shape) > 2:
        return Columns(**roles | given)
    if names and not lacking:
        return Columns(**roles | {"features": names} | given)
    if names and frame.has_header and (schema.categories or len(lacking) < len(names)):
        raise UserError(
            f"{frame.file} lacks the model's feature {join_truncated(lacking)}. "
            "Add it, or rename one."
        )
    if isinstance(settings, Unlabelled) and len(frame.names) == width and not given:
        return Columns(features=frame.names)
    ignored = [name for name in frame.names if ids.what_it_names(name)] + settings.columns.ignore
    return Columns(**roles | given | {"ignore": ignored})
