"""Configs that check their own values."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from _affect_jax.errors import InputError


class CheckedConfig:
    """The base of a dataclass that stands at `place` in a user's config."""

    place: ClassVar[str]

    def rules(self) -> dict[str, bool]:
        """Whether each requirement holds."""
        raise NotImplementedError

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`, also after a trip through JSON."""
        config = cls(**{name: _hashable(value) for name, value in fields.items()})
        check_rules(config.rules(), cls.place)
        return config


def check_rules(rules: Mapping[str, bool], place: str = "") -> None:
    """Refuses a config by naming every rule that does not hold, and any `place` within it."""
    if broken := [rule for rule, holds in rules.items() if not holds]:
        where = f"in {place}, " if place else ""
        raise InputError(f"config: {where}{'; '.join(broken)}")


def counts_rule(sizes: Iterable[object]) -> dict[str, bool]:
    """The requirement that each of `sizes` counts something."""
    holds = all(isinstance(size, int) and size >= 1 for size in sizes)
    return {"sizes must be whole numbers of at least 1": holds}


def _hashable(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value
