"""Rectangles of pixels, and the merging of those that are near each other."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """Rows from `top` up to `bottom`, and columns from `left` up to `right`."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def from_window(cls, window: Sequence[slice]) -> "Box":
        rows, columns = window
        return cls(rows.start, columns.start, rows.stop, columns.stop)

    @property
    def window(self) -> tuple[slice, slice]:
        """Its index in the image."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        height, width = self.shape
        return height * width

    def within(self, shape: tuple[int, int]) -> "Box":
        """What lies in an image of (height, width)."""
        height, width = shape
        return Box(
            max(self.top, 0), max(self.left, 0), min(self.bottom, height), min(self.right, width)
        )

    def grown(self, margin: int) -> "Box":
        return Box(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def divided(self, axis: int, cuts: Sequence[int]) -> list["Box"]:
        """The boxes between cuts, which are counted from its own edge."""
        edges = [self[axis], *(self[axis] + cut for cut in cuts), self[axis + 2]]
        spans = itertools.pairwise(edges)
        if axis == 0:
            return [self._replace(top=start, bottom=stop) for start, stop in spans]
        return [self._replace(left=start, right=stop) for start, stop in spans]


def merge_boxes(boxes: Sequence[Box], reach: int, most: int) -> list[Box] | None:
    """Merges boxes until all are at least `reach` apart. None, if more than `most` remain."""
    pool = np.array(sorted(boxes, key=lambda box: -box.area), int).reshape(-1, 4)
    settled = 0
    while settled < len(pool):
        if settled == most:
            return None
        starts, stops = pool[:, :2], pool[:, 2:]
        gaps = np.maximum(starts - stops[settled], starts[settled] - stops).max(axis=1)
        near = gaps < reach
        if near.sum() == 1:
            settled += 1
            continue
        merged = [*starts[near].min(axis=0), *stops[near].max(axis=0)]
        settled -= int(near[:settled].sum())
        pool = np.insert(pool[~near], settled, merged, axis=0)
    return [Box(*box) for box in pool.tolist()]
