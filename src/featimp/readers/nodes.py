"""The nodes of many trees in shared arrays, so that a reader converts them all at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array, Indices


@dataclass(frozen=True)
class Nodes:
    """Tree after tree, with children counted from each tree's root, as `_core.Tree` takes them."""

    sizes: Indices
    feature: Array
    threshold: Array
    left: Array
    right: Array
    values: Array
    missing_left: Array
    sets: "CategorySets | None"

    def trees(
        self, outputs: Array, gain: Array | None = None, cover: Array | None = None
    ) -> list[_core.Tree]:
        """Cut the arrays into trees, each adding to the forest from its entry in `outputs` on."""
        feature, left, right = (
            np.ascontiguousarray(array, np.int64) for array in (self.feature, self.left, self.right)
        )
        threshold = np.ascontiguousarray(self.threshold, np.float64)
        values = np.ascontiguousarray(self.values, np.float64)
        values = values[:, None] if values.ndim == 1 else values
        missing_left = self.missing_left.astype(np.uint8)
        gain = gain if gain is None else np.maximum(gain, 0, dtype=np.float64)
        cover = cover if cover is None else np.asarray(cover, np.float64)
        stops = np.cumsum(self.sizes).tolist()
        trees = []
        for start, stop, output in zip([0, *stops], stops, outputs.tolist(), strict=False):
            part = slice(start, stop)
            arrays = feature[part], threshold[part], left[part], right[part], values[part]
            set_starts, sets = self.sets.between(start, stop) if self.sets else (None, None)
            gains, covers = (None if each is None else each[part] for each in (gain, cover))
            gaps = missing_left[part]
            trees.append(_core.Tree(*arrays, gaps, set_starts, sets, output, gains, 1.0, covers))
        return trees


class CategorySets:
    """The codes that go left at each of `nodes` (ascending), as `n_words` 32-bit words apiece."""

    def __init__(self, nodes: Indices, n_words: Indices, words: Array) -> None:
        self.nodes = nodes
        self.offsets = np.append(starts(n_words + 1), len(words) + len(nodes))
        self.packed = np.insert(words.astype(np.uint32), starts(n_words), n_words)

    def __len__(self) -> int:
        return len(self.nodes)

    def between(self, start: int, stop: int) -> tuple[Any, Any]:
        """`category_start` and `categories` for the tree that has this range of nodes."""
        first, last = self.nodes.searchsorted((start, stop))
        if first == last:
            return None, None
        offsets = self.offsets[first : last + 1]
        category_start = np.full(stop - start, -1, np.int64)
        category_start[self.nodes[first:last] - start] = offsets[:-1] - offsets[0]
        return category_start, self.packed[offsets[0] : offsets[-1]]


def starts(sizes: Indices) -> Indices:
    """Where each of several runs begins, when they are laid end to end."""
    return np.cumsum(sizes) - sizes


def places(sizes: Indices) -> Indices:
    """Each item's position within its own run."""
    return np.arange(sizes.sum()) - starts(sizes).repeat(sizes)


def runs(first: Indices, sizes: Indices) -> Indices:
    """The indices of runs with these beginnings and sizes, end to end."""
    return first.repeat(sizes) + places(sizes)
