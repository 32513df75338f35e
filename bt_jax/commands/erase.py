"""Usage: bt_jax erase DB PARTICIPANT

Removes a participant who withdraws, and all their trials, for good. PARTICIPANT is their Prolific
ID, or the code on their screen, which is their `player` in the log. The game may be running.
"""

from absl import flags

from _affect_jax.cli import UsageError


def define_flags(flag_values: flags.FlagValues) -> None:
    """It has none."""


def run(flag_values: flags.FlagValues, arguments: list[str]) -> int:
    if len(arguments) != 2:
        raise UsageError("give one database and one participant")

    from bt_jax.game.archive import erase

    player, trials = erase(*arguments)
    print(f"Erased {player} (trials: {trials:,}). Earlier exports and backups still hold them.")
    return 0
