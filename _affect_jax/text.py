"""Counts and tables for a terminal."""

from collections.abc import Sequence


def counted(number: float, noun: str) -> str:
    """`1 image`, `2,000 images`."""
    return f"{number:,.12g} {noun}{'' if number == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Columns padded with spaces; the first `left` are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )
