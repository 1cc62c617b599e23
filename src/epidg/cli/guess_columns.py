"""The roles that `epidg new` proposes for a table's columns. In doubt, it asks."""

from pathlib import Path

from epidg.core.errors import UserError
from epidg.core.files import Json
from epidg.core.wording import join_truncated
from epidg.data.tables import features, formats, roles, suffixes
from epidg.data.tables.frame import Frame
from epidg.data.tables.names import IDENTIFIER, ROW_NAME, looks_like_labels
from epidg.data.tables.table import Columns, TableSettings, column_key

_LABELS = {"outcome", "diagnosis", "result", "response", "activity"}
_DOMAINS = (
    "site hospital clinic center centre institution cohort study dataset source location region "
    "country city batch scanner camera device subject user participant person speaker machine "
    "plant school store"
)
_MOST_LISTED = 100  # features. Of more, the study lists those that are left out.


def guess_columns(files: list[Path], settings: TableSettings, given: dict[str, str]) -> Json:
    sure = [file for file in files if file.suffix.lower() in suffixes.SURE] or files
    settings = settings.model_copy(update={"columns": Columns.model_validate(given)})
    parts = [part for file in sure[:20] for part in formats.parse(file, settings)]
    frames = [part for part in parts if isinstance(part, Frame)]
    if not frames:  # arrays
        return dict(given)
    frame = max(frames, key=lambda frame: len(frame.names))
    frames = [other for other in frames if set(other.names) == set(frame.names)]
    found = roles.roles_of(frame, settings.columns)
    if "domain" not in found and len(frames) == 1 == len(files):
        found["domain"] = _domain(frame, found)
    if "label" not in given:
        found["label"] = _label(frame, found)

    kept, categorical, ignored = [], [], []
    domains = roles.texts_of(frame, found["domain"]) if "domain" in found else None
    for position, name in enumerate(frame.names):
        if position in found.values() or not name:
            continue
        key, columns = column_key(name), [f.columns[f.names.index(name)] for f in frames]
        repeats = len(set(roles.values_of(frame, position))) < len(frame.numbers)
        if IDENTIFIER.fullmatch(key) and key != "fold" and repeats and "group" not in found:
            found["group"] = position
        elif ROW_NAME.fullmatch(key) or (roles.gives_answer_away(key) and key != "category"):
            ignored.append(name)
        elif any(map(features.has_few_words, columns)):
            kept.append(name)
            categorical.append(name)
        elif any(map(features.is_text, columns)) or roles.counts_rows(frame, position, domains):
            ignored.append(name)
        else:
            kept.append(name)
    chosen: Json = {role: frame.names[position] for role, position in found.items()}
    if "path" in found:  # the reader tells images from their features, and says which it is
        lists_images = len(kept) - len(categorical) <= roles.METADATA
        return chosen | {"ignore": ignored} if lists_images else chosen | {"features": kept}
    is_listed = len(kept) <= _MOST_LISTED and len(set(frame.names)) == len(frame.names)
    chosen |= {"features": kept if is_listed else [], "categorical": categorical, "ignore": ignored}
    return {key: value for key, value in chosen.items() if value}


def _label(frame: Frame, found: dict[str, int]) -> int:
    free = [
        n for n in range(len(frame.names)) if n not in found.values() or n == found.get("label")
    ]
    likely = [n for n in free if looks_like_labels(roles.values_of(frame, n))]
    named = [n for n in likely if column_key(frame.names[n]) in _LABELS]
    if "label" in found and column_key(frame.names[found["label"]]) in ("label", "class", "target"):
        return found["label"]
    named += [found["label"]] if "label" in found else []
    if len(named) == 1:
        return named[0]
    if not named and free and free[-1] in likely:
        return free[-1]
    choices = join_truncated((frame.names[n] for n in named or likely), 12)
    hint = f"It may be {choices}." if choices else "It needs classes: regression is not supported."
    raise UserError(f"{frame.file}: which column is to be predicted? Add `--label COLUMN`. {hint}")


def _domain(frame: Frame, found: dict[str, int]) -> int:
    free = [n for n in range(len(frame.names)) if n not in found.values()]
    keys = {n: column_key(frame.names[n]).removesuffix("_id").removesuffix("_name") for n in free}
    named = [n for n in free if keys[n] in _DOMAINS.split()]
    if len(named) == 1:
        return named[0]
    likely = named or [n for n in free if looks_like_labels(roles.values_of(frame, n))]
    hint = f" It may be {join_truncated((frame.names[n] for n in likely), 12)}." if likely else ""
    raise UserError(
        f"{frame.file}: which column says where a row is from, such as its site? "
        f"Add `--domain COLUMN`.{hint}"
    )
