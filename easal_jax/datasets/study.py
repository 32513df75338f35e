"""How a user's own study was recorded: its columns, its screen and its observers."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from _affect_jax.errors import InputError, name_some

COLUMNS = (
    *("image", "observer", "x", "y", "order", "trial", "group"),
    *("onset", "image_onset", "duration", "time", "event", "eye", "simulated"),
)
EYES = ("right", "left")
ROWS = ("fixations", "samples")
PLACEMENTS = ("centre", "fit", "stretch")
COORDINATES = ("pixels", "fractions", "centred")
MS_PER_TIME_UNIT = {"ms": 1.0, "s": 1e3, "us": 1e-3, "ns": 1e-6}

Rectangle = tuple[float, float, float, float]


class RowFilter(NamedTuple):
    """Holds for the rows whose `column` has one of the `values`, or if `negated`, has none."""

    column: str
    values: tuple[str, ...]
    negated: bool = False

    @classmethod
    def parse(cls, text: str) -> "RowFilter":
        """Reads `COLUMN=VALUE`, `COLUMN!=VALUE` or `COLUMN=ONE|OTHER`."""
        if not (match := re.fullmatch(r"(.+?)(!?)==?(.*)", text)):
            raise InputError(f"where: {text!r} is neither COLUMN=VALUE nor COLUMN!=VALUE")
        values = tuple(value.strip() for value in match[3].split("|"))
        return cls(match[1].strip(), values, bool(match[2]))

    def holds(self, cell: str) -> bool:
        """Whether it holds for this text, in any letter case."""
        return (cell.lower() in map(str.lower, self.values)) != self.negated


@dataclasses.dataclass(frozen=True)
class Study:
    """The options of the dataset `folder`. By default, x and y are pixels of the image.

    Attributes:
        columns: For a name in `COLUMNS`, the table's own name for it; "" to ignore that column.
        screen: The screen's width and height in pixels.
        placement: How images stood on `screen`: at its `centre` at their own size, centred and
            scaled to `fit` it, or `stretch`ed over it.
        rectangle: Instead, the left, top, width and height of every image on the screen.
        coordinates: `pixels` from the top left; `fractions` from 0 to 1; or `centred` pixels, from
            the middle with y upwards. The last two refer to `screen`, or without it to the image.
        time_unit: Of the table's times, unless it is a known export: `ms`, `s`, `us` or `ns`.
        observers: Keep only these observers.
        groups: Keep only the observers in these groups.
        skip_unmatched: Leave out rows that name no image, and images that no row names.
        where: Keep only the rows for which all of these hold, as in `Block=test` or `Valid!=0`.
        eye: Where both were recorded, keep the `left` or `right`, and not the better tracked one.
        rows: Whether a table's rows are `fixations` or `samples`, if their look misleads.
        pixels_per_degree: Of visual angle, on the screen; to detect fixations in bare samples.
        velocity_threshold: In degrees a second; in those samples, slower movement is a fixation.
    """

    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    screen: tuple[int, int] | None = None
    placement: str | None = None
    rectangle: Rectangle | None = None
    coordinates: str = "pixels"
    time_unit: str = "ms"
    observers: Sequence[str] = ()
    groups: Sequence[str] = ()
    skip_unmatched: bool = False
    where: Sequence[str] = ()
    eye: str = ""
    rows: str = ""
    pixels_per_degree: float = 0.0
    velocity_threshold: float = 30.0

    def __post_init__(self) -> None:
        for option, values, known in [
            ("columns", list(self.columns), COLUMNS),
            ("placement", [self.placement] if self.placement else [], PLACEMENTS),
            ("coordinates", [self.coordinates], COORDINATES),
            ("time_unit", [self.time_unit], tuple(MS_PER_TIME_UNIT)),
            ("eye", [self.eye] if self.eye else [], EYES),
            ("rows", [self.rows] if self.rows else [], ROWS),
        ]:
            if unknown := [value for value in values if value not in known]:
                raise InputError(f"{option}: {name_some(unknown)} is none of {', '.join(known)}")
        if self.placement and (self.rectangle or not self.screen):
            raise InputError("placement: needs a screen, and stands instead of a rectangle")
        if min(*(self.screen or (1, 1)), *(self.rectangle or (0, 0, 1, 1))[2:]) < 1:
            raise InputError("the screen and the rectangle must be at least one pixel each way")
        if not (0 <= self.pixels_per_degree < math.inf and 0 < self.velocity_threshold < math.inf):
            raise InputError("pixels_per_degree and velocity_threshold must be above 0")

    @property
    def conditions(self) -> list[RowFilter]:
        """`where`, parsed."""
        return [RowFilter.parse(text) for text in self.where]

    def place(self, shape: tuple[int, int]) -> Rectangle:
        """Where an image of this height and width stood."""
        height, width = map(float, shape)
        if self.rectangle or not self.screen:
            return self.rectangle or (0, 0, width, height)
        screen_width, screen_height = self.screen
        if self.placement == "stretch":
            width, height = self.screen
        elif self.placement == "fit":
            scale = min(screen_width / width, screen_height / height)
            width, height = width * scale, height * scale
        elif not self.placement and (width, height) != tuple(self.screen):
            raise InputError(
                f"an image is {width:g}x{height:g} and the screen {screen_width}x{screen_height}: "
                f"say where it stood, with a rectangle or a placement ({', '.join(PLACEMENTS)})"
            )
        return (screen_width - width) / 2, (screen_height - height) / 2, width, height
