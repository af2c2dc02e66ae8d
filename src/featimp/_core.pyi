from collections.abc import Iterable
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from featimp.arrays import Floats, Indices, Matrix

# tree.pyx

@final
class Tree:
    def __new__(
        cls,
        feature: Indices,
        threshold: Floats,
        left: Indices,
        right: Indices,
        values: Floats,
        missing_left: NDArray[np.uint8] | None = None,
        category_start: Indices | None = None,
        categories: NDArray[np.uint32] | None = None,
        output: int = 0,
        gain: Floats | None = None,
        root_mass: float = 0,
    ) -> Self: ...
    @property
    def n_nodes(self) -> int: ...
    @property
    def min_features(self) -> int: ...
    @property
    def root_mass(self) -> float: ...
    def arrays(self) -> dict[str, Any]: ...

# forest.pyx

@final
class Forest:
    def __new__(
        cls, trees: Iterable[Tree], n_features: int, base: Floats, single_precision: bool = False
    ) -> Self: ...
    @property
    def trees(self) -> tuple[Tree, ...]: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def base(self) -> Floats: ...
    @property
    def single_precision(self) -> bool: ...
    @property
    def has_exact_sums(self) -> bool: ...
    def used_features(self) -> NDArray[np.bool_]: ...

# predict.pyx

def predict(
    forest: Forest, X: Matrix, out: Floats, voters: NDArray[np.uint8] | None = None
) -> None: ...

# parse.pyx

def parse_numbers(text: bytes) -> Floats: ...
def parse_ubjson(data: bytes) -> Any: ...
