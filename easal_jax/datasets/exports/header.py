"""Recognises a table by its header, and finds the column for each role."""

import dataclasses
import re
from pathlib import Path

import polars as pl

from _affect_jax.errors import InputError, name_some
from _affect_jax.images import IMAGE_SUFFIXES
from _affect_jax.tables import read_blocks, read_header
from easal_jax.datasets.exports import data_viewer, smi, tobii
from easal_jax.datasets.exports.layout import EYE_ROLES, ExportLayout, column_key
from easal_jax.datasets.study import COLUMNS, EYES, Study

# The first that fits a header reads it.
_LAYOUTS = (
    *tobii.LAYOUTS,
    *smi.LAYOUTS,
    *data_viewer.LAYOUTS,
)
PLAIN = ExportLayout("a plain table", {role: [role] for role in COLUMNS}, frame="study")
_CLOCKS = ("time", "timestamp", "time_ms", "t")
# As in Gazepoint's TIME(2022/09/19 13:34:49), and Pupil Labs' timestamp [ns].
_OTHER_CLOCK = re.compile(r"(time|.*time ?stamp) ?([\[(].*)?", re.IGNORECASE)
_ADDED_BY_USERS = ("image", "observer", "trial", "group", "image_onset", "simulated")
_KNOWN_NAMES = {
    spelling
    for layout in (PLAIN, *_LAYOUTS)
    for names in layout.columns.values()
    for name in names
    for spelling in (name, re.sub(r"(?<=\w) (?=\w)", "", name))
}


@dataclasses.dataclass(frozen=True)
class Header:
    """How to read a table.

    Attributes:
        layout: What it was taken for.
        columns: The table's own name for each role that it fills.
        names: All of its columns.
    """

    layout: ExportLayout
    columns: dict[str, str]
    names: list[str]

    def own_name(self, name: str) -> str | None:
        """The column that has this name in some letter case."""
        return next((own for own in self.names if own.casefold() == name.casefold()), None)


def recognise(path: Path, study: Study) -> Header:
    """The study's `columns` replace a tracker's own, one by one."""
    chosen = {role: name.strip() for role, name in study.columns.items()}
    names = read_header(path, [*filter(None, chosen.values()), *sorted(_KNOWN_NAMES)])
    header = Header(PLAIN, {}, names)
    plain = {role: name for role in COLUMNS if (name := header.own_name(role))}
    if clock := _clock(header):
        plain["time"] = clock
    header = dataclasses.replace(header, columns=plain)
    if "x" in chosen or not {"x", "y"} <= plain.keys():
        header = _as_a_trackers(header, chosen)
    columns = {role: name for role, name in (header.columns | chosen).items() if name}
    header = dataclasses.replace(header, columns=columns)
    if "image" not in columns and header.layout is not PLAIN:
        columns |= _image_column(path, header)
    _require_columns(path, header)
    return header


def _clock(header: Header) -> str | None:
    if usual := list(filter(None, map(header.own_name, _CLOCKS))):
        return usual[0]
    others = list(filter(_OTHER_CLOCK.fullmatch, header.names))
    return others[0] if len(others) == 1 else None


def _frame_of(column: str) -> str:
    """What some tracker means by a column of this name. Tobii has x in several frames."""
    for layout in _LAYOUTS:
        if column_key(column) in map(column_key, layout.columns.get("x", ())):
            return layout.frame
    return "study"


def _as_a_trackers(plain: Header, chosen: dict[str, str]) -> Header:
    for layout in _LAYOUTS:
        if (found := layout.find(plain.names)) is not None:
            break
    else:
        return plain
    if "x" in chosen and not layout.has_samples:
        # Its user has described the table in full. But a saccade or a second eye is no fixation.
        guards = {role: found[role] for role in ("event", "eye") if role in found}
        return dataclasses.replace(plain, columns=guards | plain.columns)
    if not chosen.keys().isdisjoint(EYE_ROLES):
        found = _of_one_eye(found, chosen)
    if chosen.get("x", "").casefold() not in ("", found.get("x", "").casefold()):
        layout = dataclasses.replace(layout, frame=_frame_of(chosen["x"]))
    added = {role: name for role, name in plain.columns.items() if role in _ADDED_BY_USERS}
    return Header(layout, added | found, plain.names)


def _of_one_eye(found: dict[str, str], chosen: dict[str, str]) -> dict[str, str]:
    """Keeps the columns of the eye that the user named some column of."""
    named = {name.casefold() for name in chosen.values()}
    eyes = [eye for eye in EYES if f"{eye} x" in found]
    picked = [
        eye
        for eye in eyes
        if any(found.get(f"{eye} {role}", "?").casefold() in named for role in EYE_ROLES)
    ]
    prefix = f"{(picked or eyes or EYES)[0]} "
    renamed = {role.removeprefix(prefix): name for role, name in found.items()}
    return {role: name for role, name in renamed.items() if " " not in role}


def _image_column(path: Path, header: Header) -> dict[str, str]:
    """The one column that holds the names of image files, if there is just one."""
    folded = [name.casefold() for name in header.names]
    distinct = [name for name in header.names if name and folded.count(name.casefold()) == 1]
    rows = next(read_blocks(path, distinct)).rows
    suffixes = "|".join(map(re.escape, IMAGE_SUFFIXES))
    is_image = pl.col(pl.String).str.contains(f"(?i)({suffixes})$")
    shares = rows.select(is_image.mean().fill_null(0)).row(0, named=True)
    candidates = [name for name, share in shares.items() if share > 0.5]
    if len(candidates) > 1:
        raise InputError(
            f"{path}: the columns {name_some(candidates)} all name images; "
            f"choose one, as in --columns=image={candidates[0]}"
        )
    return {"image": candidates[0]} if candidates else {}


def _require_columns(path: Path, header: Header) -> None:
    roles = {role.rpartition(" ")[2] for role in header.columns}
    absent = [name for name in header.columns.values() if not header.own_name(name)]
    unfilled = [role for role in ("image", "x", "y") if role not in roles]
    if absent or unfilled:
        taken = "" if header.layout is PLAIN else f"was taken for {header.layout.kind}, but "
        raise InputError(
            f"{path}: {taken}has no column {name_some([*map(str.casefold, absent)] or unfilled)}; "
            f"its columns are {name_some(header.names, 12)}. "
            f"Name yours as in --columns={(unfilled or ['x'])[0]}=YOUR_NAME"
        )
