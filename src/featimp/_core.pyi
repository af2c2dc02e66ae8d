from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from featimp.arrays import Array, Floats, Indices, Mask, Matrix, Positions

@final
class Arena: ...

@final
class Tree:
    def __new__(
        cls,
        feature: Indices | None = None,
        threshold: Floats | None = None,
        left: Indices | None = None,
        right: Indices | None = None,
        values: Floats | None = None,
        missing_left: Mask | None = None,
        category_start: Indices | None = None,
        categories: NDArray[np.uint32] | None = None,
        output: int = 0,
        gain: Floats | None = None,
        root_mass: float = 0,
        cover: Floats | None = None,
    ) -> Self: ...
    @property
    def n_nodes(self) -> int: ...
    @property
    def min_features(self) -> int: ...
    @property
    def root_mass(self) -> float: ...
    def arrays(self) -> dict[str, Any]: ...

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
    @property
    def largest_sum(self) -> float: ...
    @property
    def smallest_value(self) -> float: ...
    @property
    def n_nodes(self) -> int: ...
    def used_features(self) -> NDArray[np.bool_]: ...

def mean_depth(tree: Tree) -> float: ...
def predict(
    forest: Forest,
    X: Matrix,
    out: Floats,
    voters: Mask | None = None,
    leaves: NDArray[np.int32] | None = None,
) -> None: ...
def predict_sparse(
    forest: Forest,
    starts: Indices,
    columns: Indices,
    entries: Floats,
    out: Floats,
    voters: Mask | None = None,
    leaves: NDArray[np.int32] | None = None,
) -> None: ...

MAX_CATEGORY_CODES: int
MAX_OUTPUTS: int
MAX_TRAINING_ROWS: int

@final
class Columns:
    def __new__(cls, matrix: Any, is_category: Mask, ranked: bool) -> Self: ...
    def prepare(self, first: int, last: int) -> None: ...
    def inherit(
        self, parent: Columns, rows: Indices, columns: Indices, first: int, last: int
    ) -> None: ...
    def copy_by_row(self, first: int, last: int) -> None: ...

@final
class Grower:
    def __new__(
        cls,
        columns: Columns,
        targets: Floats,
        weights: Floats | None,
        stop: Mask,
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
        groups: Indices | None,
        balance: bool,
        mass_unit: float,
        target_unit: float,
    ) -> Self: ...
    def grow(self, seeds: NDArray[np.uint64]) -> list[Tree]: ...

def bag_counts(seed: int, n_draws: int, out: NDArray[np.int32]) -> None: ...
def accumulate_mdi(tree: Tree, out: Floats, normalize: bool) -> None: ...
def credit_splits(
    tree: Tree, leaves: Positions, residuals: Floats, voters: Mask, sums: Floats, out: Floats
) -> None: ...
def parse_numbers(text: bytes) -> Floats: ...
def parse_ubjson(data: bytes) -> Any: ...
def shuffle_words(column: Array, rows: Indices | None, seed: int) -> None: ...

@final
class StripPlan:
    def __new__(
        cls, forest: Forest, n_outputs: int, is_single: bool, group_of: Positions
    ) -> Self: ...
    def serves(self, group_of: Positions) -> bool: ...
    @property
    def most_splits(self) -> int: ...

def logistic(raw: Matrix, out: Matrix) -> None: ...
def exponential(raw: Matrix, out: Matrix) -> None: ...
def extreme_rows(X: Matrix) -> Indices: ...
def grid_shift(largest_sum: float) -> float: ...
def forked_walk(
    forest: Forest,
    X: Matrix,
    first_row: int,
    donors: Positions,
    group_of: Positions,
    own: Floats,
    out: Floats,
    ordered: bool,
    averaged: bool,
    voters: Mask | None = None,
    plan: StripPlan | None = None,
    arena: Arena | None = None,
) -> None: ...
def exchange_terms(
    X: Matrix,
    first_row: int,
    donors: Positions,
    group_of: Positions,
    weights: Floats,
    own: Floats,
    shift: float,
    least: float,
    out: Matrix,
) -> Mask: ...

@final
class LevelSplits:
    def __new__(
        cls,
        forest: Forest,
        group_of: Positions,
        starts: Indices,
        at_levels: Callable[[int], Floats],
        plan: StripPlan | None = None,
    ) -> Self: ...

def exact_walk(
    splits: LevelSplits, X: Matrix, own: Floats, voters: Mask | None = None
) -> tuple[Indices, Positions, Floats]: ...

class Loss(IntEnum):
    MISMATCH = 0
    LOG_LOSS = 1
    BRIER = 2
    BEYOND_TOP = 3
    SQUARED_ERROR = 4
    ABSOLUTE_ERROR = 5
    PERCENTAGE_ERROR = 6
    PINBALL = 7
    SQUARED_LOG_ERROR = 8
    POISSON = 9
    GAMMA = 10
    TWEEDIE = 11

class Average(IntEnum):
    BINARY = 0
    MACRO = 1
    WEIGHTED = 2
    BALANCED = 3
    MATTHEWS = 4

def excess_losses(
    loss: Loss,
    parameter: float,
    responses: Array,
    bounds: Indices,
    own: Array | None,
    truth: Floats,
    scales: Floats,
    weights: Floats,
    out: Floats,
) -> None: ...
def match_labels(
    truth: Array, guesses: Array, weights: Floats | None, positive: int | None
) -> float: ...
def mean_log_probability(
    classes: Indices, probabilities: Matrix, weights: Floats | None
) -> float: ...
def close_calls(raw: Matrix, middle: float, margin: float) -> Indices: ...
def confusion_score(
    average: Average,
    recall_part: float,
    is_union: bool,
    truth: Indices,
    predicted: Indices,
    weights: Floats,
    n_classes: int,
    positive: int,
    influence: Floats,
) -> float: ...
def ranking_score(
    is_precision: bool,
    scores: Floats,
    order: Indices,
    is_positive: Mask,
    weights: Floats,
    influence: Floats,
) -> float: ...
def rank_products(
    scores: Floats, order: Indices, groups: Indices, gains: Floats, totals: Floats, out: Floats
) -> None: ...
def concordance(
    risks: Floats,
    order: Indices,
    stages: Indices,
    is_event: Mask,
    weights: Floats,
    tie: float,
    influence: Floats,
) -> float: ...
def tally_losses(
    losses: Floats,
    first_row: int,
    donors: Positions,
    totals: Floats,
    credits: Floats,
    shares: Floats,
    squares: Floats,
) -> None: ...
def tally_steps(
    losses: Floats,
    bounds: Indices,
    steps: Positions,
    share_below: Floats,
    received: Floats,
    donated: Floats,
) -> None: ...
def column_moments(values: Floats) -> Floats: ...
def walk_chains(
    forest: Forest, X: Matrix, members: Positions, turns: Positions, out: Floats
) -> None: ...
def add_interactions(
    forest: Forest, X: Matrix, donated: Matrix, group_of: Positions, pair_of: Positions, out: Floats
) -> None: ...
def predict_symmetric(
    depths: Indices,
    inputs: Indices,
    borders: NDArray[np.float32],
    leaves: Floats,
    own: NDArray[np.float32],
    places: Indices,
    changed: NDArray[np.float32],
) -> Floats: ...
def look_up_hashes(table: NDArray[np.uint64], keys: NDArray[np.uint64]) -> Indices: ...
def mark_shared_paths(forest: Forest, group_of: Positions, marks: Mask) -> None: ...

@final
class ShapleyTrees:
    def __new__(
        cls,
        forest: Forest,
        column_of: Positions,
        player_of: Positions,
        first_output: int,
        rule: Callable[[int], Floats] | None,
    ) -> Self: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def n_players(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def means(self) -> Floats: ...
    @property
    def sizes(self) -> Indices: ...

@final
class Background:
    def __new__(cls, trees: ShapleyTrees, first: int, last: int, X: Floats) -> Self: ...
    @property
    def n_bytes(self) -> int: ...

def shapley_by_cover(trees: ShapleyTrees, first: int, last: int, X: Matrix) -> Floats: ...
def shapley_by_background(background: Background, X: Matrix) -> Floats: ...
def limit_vector_level(limit: int) -> int: ...

@final
class PurgedFolds:
    def __new__(cls, times: Array, n_folds: int, embargo_rows: int, embargo_ticks: int) -> Self: ...
    @property
    def n_starts(self) -> int: ...
    def split(self, test_folds: tuple[int, ...], past_only: bool) -> tuple[Indices, Indices]: ...

def standardise(X: Matrix, out: Floats) -> None: ...
def average_ranks(X: Matrix, out: Floats) -> None: ...
