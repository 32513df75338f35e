"""How simulated observers are marked, so that they never pass for people."""

from collections.abc import Collection

SIMULATED_PREFIX = "simulated-observer-"  # Begins their names.
SIMULATED_COLUMN = "simulated"  # Is true in their rows.
SIMULATED_FILE = "SIMULATED.txt"  # Lies in a study of none but them.


def is_simulated(observer: str) -> bool:
    """Whether this is the name of a simulated observer."""
    return observer.lower().startswith(SIMULATED_PREFIX)


def simulation_remark(observers: Collection[str]) -> str:
    """What a result of these observers' gaze is labelled with; "" if all of them are people."""
    simulated = sum(map(is_simulated, observers))
    if 0 < simulated < len(observers):
        return f"SIMULATED gaze in {simulated:,} of {len(observers):,} observers"
    return "SIMULATED gaze" if simulated else ""


def refusal(remark: str, purpose: str) -> str:
    """Why `purpose` does not take a dataset with this remark."""
    return (
        f"holds {remark}, and {purpose} takes only people's. Observers count as simulated by a "
        f"name that begins with {SIMULATED_PREFIX}, by a column `{SIMULATED_COLUMN}`, or by a "
        f"{SIMULATED_FILE} in the study's folder"
    )
