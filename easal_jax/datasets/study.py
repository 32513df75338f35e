"""How a user's own study was recorded: its columns, its screen and its observers."""

import dataclasses
from collections.abc import Mapping, Sequence

from _affect_jax.errors import InputError, name_some

REQUIRED_COLUMNS = ("image", "observer", "x", "y")
COLUMNS = (*REQUIRED_COLUMNS, "order", "trial", "onset", "image_onset", "duration", "group")
PLACEMENTS = ("centre", "fit", "stretch")
COORDINATES = ("pixels", "fractions", "centred")
MS_PER_TIME_UNIT = {"ms": 1.0, "s": 1e3, "us": 1e-3}

Rectangle = tuple[float, float, float, float]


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
        time_unit: Of the table's onsets and durations: `ms`, `s` or `us`.
        observers: Keep only these observers.
        groups: Keep only the observers in these groups.
        skip_unmatched: Leave out rows that name no image, and images that no row names.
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

    def __post_init__(self) -> None:
        for option, values, known in [
            ("columns", list(self.columns), COLUMNS),
            ("placement", [self.placement] if self.placement else [], PLACEMENTS),
            ("coordinates", [self.coordinates], COORDINATES),
            ("time_unit", [self.time_unit], tuple(MS_PER_TIME_UNIT)),
        ]:
            if unknown := [value for value in values if value not in known]:
                raise InputError(f"{option}: {name_some(unknown)} is none of {', '.join(known)}")
        if self.placement and (self.rectangle or not self.screen):
            raise InputError("placement: needs a screen, and stands instead of a rectangle")
        if min(*(self.screen or (1, 1)), *(self.rectangle or (0, 0, 1, 1))[2:]) < 1:
            raise InputError("the screen and the rectangle must be at least one pixel each way")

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
