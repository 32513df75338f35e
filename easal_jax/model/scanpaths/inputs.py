"""What the scanpath network reads. Positions are (x, y) in degrees from the image's centre."""

from typing import Any, NamedTuple

MEMORY = 12  # The latest fixations that it sees.
SURROUNDINGS = 5  # The density at three scales, and the place in the image.
SLOPES = 2


class Nodes(NamedTuple):
    """The points of a grid over the image. One batch row may serve every history.

    Attributes:
        position: [2, batch, nodes].
        surroundings: [SURROUNDINGS, batch, nodes].
        log_mass: [batch, nodes]: the logarithm of the static density's share near each.
    """

    position: Any
    surroundings: Any
    log_mass: Any


class GazeHistory(NamedTuple):
    """Where some observers have looked so far.

    Attributes:
        recent: [batch, MEMORY, 2], the latest first. The centre stands before the first fixation.
        count: [batch]: the number of fixations so far.
        surroundings: [batch, 2, SURROUNDINGS + SLOPES], at the latest two.
        concentration: [batch]: the static density's divergence from a uniform one, in nats.
    """

    recent: Any
    count: Any
    surroundings: Any
    concentration: Any
