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
    forest: Forest,
    X: Matrix,
    out: Floats,
    voters: NDArray[np.uint8] | None = None,
    leaves: NDArray[np.int32] | None = None,
) -> None: ...
def predict_sparse(
    forest: Forest,
    starts: Indices,
    columns: Indices,
    entries: Floats,
    out: Floats,
    voters: NDArray[np.uint8] | None = None,
    leaves: NDArray[np.int32] | None = None,
) -> None: ...

# columns.pyx, grow.pyx, grower.pyx

MAX_CATEGORY_CODES: int
MAX_TRAINING_ROWS: int

@final
class Columns:
    def __new__(cls, matrix: Any, is_category: NDArray[np.uint8], ranked: bool) -> Self: ...
    def prepare(self, first: int, last: int) -> None: ...
    def inherit(
        self, parent: Columns, rows: Indices, columns: Indices, first: int, last: int
    ) -> None: ...
    def copy_by_row(self) -> None: ...

@final
class Grower:
    def __new__(
        cls,
        columns: Columns,
        targets: Floats,
        weights: Floats | None,
        stop: NDArray[np.uint8],
        *,
        n_classes: int,
        entropy: bool,
        max_depth: int,
        max_features: int,
        min_split_rows: int,
        min_leaf_rows: int,
        min_leaf_share: float,
        min_decrease: float,
        n_draws: int,
        balance: bool,
        mass_unit: float,
        target_unit: float,
    ) -> Self: ...
    def grow(self, seed: int) -> Tree: ...

def bag_counts(seed: int, n_draws: int, out: NDArray[np.int32]) -> None: ...

# mdi.pyx

def accumulate_mdi(tree: Tree, out: Floats, normalize: bool) -> None: ...
def credit_paths(
    forest: Forest, X: Matrix, residuals: Floats, voters: NDArray[np.uint8], out: Floats
) -> None: ...

# parse.pyx

def parse_numbers(text: bytes) -> Floats: ...
def parse_ubjson(data: bytes) -> Any: ...
