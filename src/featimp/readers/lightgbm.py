"""LightGBM, from its text dump. It tests `x <= threshold` on doubles."""

import sys
from collections import defaultdict
from typing import Any

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.table import PandasTable, Table
from featimp.models import links
from featimp.models.parts import Function, Inputs, Link, Method, Model, Part, Trees, Unreadable
from featimp.readers.encoding import as_numbers, encoded, overwritten, stored
from featimp.readers.families import reads
from featimp.readers.identity import is_classifier, kind_of, kinds, require_original
from featimp.readers.nodes import CategorySets, Nodes, places, runs, starts

WRAPPERS = kinds("lightgbm", "LGBMClassifier LGBMModel LGBMRanker LGBMRegressor")

_ZERO = float(np.float32(1e-35))  # in arrays and pandas frames, anything this small is read as 0
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of decision_type; the next two say what is missing
_NOTHING_MISSING, _ZERO_MISSING, _NAN_MISSING = range(3)
_DUMP_BYTES = 800_000  # a dump over 1 MiB is written twice, the first time only to size it


class _Dump:
    """The lines `key=value` of the trees that `predict` uses, gathered by key."""

    def __init__(self, booster: Any, n_iterations: int) -> None:
        self.lines: defaultdict[str, list[str]] = defaultdict(list)
        done, step = 0, 16
        while done < n_iterations:
            step = min(step, n_iterations - done)
            text = booster.model_to_string(step, done)
            for line in text[: text.rindex("\nend of trees\n")].split("\n"):
                key, _, value = line.partition("=")
                self.lines[key].append(value)
            done += step
            step = max(16, step * _DUMP_BYTES // len(text))
        self.objective, *options = (self.lines["objective"] or ["custom"])[0].split()
        self.options = dict(option.partition(":")[::2] for option in options)

    def numbers(self, key: str) -> Floats:
        return _core.parse_numbers(" ".join(self.lines[key]).encode())

    def integers(self, key: str) -> Indices:
        return self.numbers(key).astype(np.int64)


@reads(WRAPPERS)
def read(model: Any, inputs: Inputs, booster: Any = None) -> Model:
    if getattr(model, "_other_params", {}).get("pred_early_stop"):
        raise Unreadable("pred_early_stop makes LightGBM skip trees for some rows")
    booster = model.booster_ if booster is None else booster
    require_original(booster)
    n_iterations = booster.current_iteration()
    if booster.best_iteration > 0:
        n_iterations = min(n_iterations, booster.best_iteration)
    dump = _Dump(booster, n_iterations)
    if "1" in dump.lines["is_linear"]:
        raise Unreadable("the LightGBM model has linear leaves")

    feature, decision = dump.integers("split_feature"), dump.integers("decision_type")
    n_features, n_outputs = booster.num_feature(), booster.num_model_per_iteration()

    def build(detailed: bool) -> _core.Forest:
        return _core.Forest(
            _trees(dump, feature, decision, n_outputs, detailed), n_features, np.zeros(n_outputs)
        )

    def columns_with(splits: Array) -> Array:
        return np.bincount(feature[splits], minlength=n_features) > 0

    on_sets = (decision & _CATEGORICAL) != 0
    zero_is_gap = columns_with(~on_sets & (decision >> 2 == _ZERO_MISSING))
    zero_is_value = columns_with(on_sets | (decision >> 2 == _NAN_MISSING))

    def encode(table: Table) -> Any:
        is_sparse = sparse.issparse(table.native)
        if (zero_is_value & (zero_is_gap.any() if is_sparse else zero_is_gap)).any():
            raise Unreadable("zero is a gap for some of LightGBM's splits but not for others")
        return _encode(booster, zero_is_gap, columns_with(on_sets), table)

    absent = np.nan if zero_is_gap.any() else 0.0
    trees = Trees(encoded(model, inputs, encode), build, absent=absent)
    return _methods(model, trees, dump, n_iterations, n_outputs)


def describe(booster: Any) -> tuple[Array | None, int, list[str] | None]:
    """A bare booster's classes, if it has any, its number of features, and their names."""
    n_classes = max(2, booster.num_model_per_iteration())
    classifies = objective(booster) in ("binary", "multiclass", "multiclassova")
    names = booster.feature_name()
    is_named = names != [f"Column_{column}" for column in range(len(names))]
    return np.arange(n_classes) if classifies else None, len(names), names if is_named else None


def own_method(booster: Any) -> Method:
    """What a bare classifier's own `predict` gives."""
    return "predict_proba"


def objective(model: Any) -> str:
    if hasattr(model, "get_params"):
        return str(model.objective or "lambdarank" * (kind_of(model) == "lightgbm.LGBMRanker"))
    return _Dump(model, 1).objective


def predict(booster: Any, X: Any, raw: bool) -> Array:
    return np.asarray(booster.predict(X, raw_score=raw))


def _trees(
    dump: _Dump, feature: Indices, decision: Indices, n_outputs: int, detailed: bool
) -> list[_core.Tree]:
    """Each tree's splits followed by its leaves. The dump numbers leaf k as the child ~k."""
    n_leaves = dump.integers("num_leaves")
    n_splits, sizes = n_leaves - 1, 2 * n_leaves - 1
    splits, leaves = runs(starts(sizes), n_splits), runs(starts(sizes) + n_splits, n_leaves)
    first_leaf = n_splits.repeat(n_splits)

    def spread(values: Array, where: Indices = splits, default: int = 0) -> Array:
        result = np.full(sizes.sum(), default, values.dtype)
        result[where] = values
        return result

    def children(key: str) -> Array:
        child = dump.integers(key)
        return spread(np.where(child < 0, first_leaf + ~child, child), default=-1)

    threshold = dump.numbers("threshold")
    on_sets = (decision & _CATEGORICAL) != 0
    sets = _sets(dump, splits[on_sets], threshold[on_sets])
    # A split that saw no gaps reads NaN as 0. At a category split it always goes right.
    missing_left = np.where(
        decision >> 2 == _NOTHING_MISSING, threshold >= 0, (decision & _DEFAULT_LEFT) != 0
    )
    gain = spread(dump.numbers("split_gain")) if detailed else None
    cover = spread(dump.numbers("leaf_count"), leaves) if detailed else None
    return Nodes(
        sizes,
        spread(feature),
        spread(threshold),
        children("left_child"),
        children("right_child"),
        spread(dump.numbers("leaf_value"), leaves),
        spread(missing_left & ~on_sets),
        sets=sets,
    ).trees(np.arange(len(sizes)) % n_outputs, gain, cover)


def _sets(dump: _Dump, nodes: Indices, threshold: Floats) -> CategorySets:
    # A category split's threshold is its number in the tree, which indexes the word boundaries.
    n_sets = dump.integers("num_cat")
    boundaries = dump.integers("cat_boundaries")
    n_words = np.diff(boundaries)[boundaries[1:] > 0]
    if not np.array_equal(threshold, places(n_sets)):
        raise Unreadable("LightGBM's category sets aren't in the order of their splits")
    return CategorySets(nodes, n_words, dump.integers("cat_threshold"))


def _methods(model: Any, raw: Part, dump: _Dump, n_iterations: int, n_outputs: int) -> Model:
    output = _output(dump)
    if "average_output" in dump.lines:
        output = links.chain(lambda raw: raw / n_iterations, output)
    if not is_classifier(model):
        return {"predict": Link(raw, output)}
    if dump.objective == "custom" or max(2, n_outputs) != len(model.classes_):
        raise Unreadable("the LightGBM classifier's objective gives no class probabilities")
    if n_outputs == 2 and hasattr(model, "booster_"):
        raise Unreadable("LightGBM's multiclass objective gives two classes a score each")
    return links.classifier(model, raw, output)


def _output(dump: _Dump) -> Function:
    match dump.objective:
        case "regression" | "regression_l1" | "huber" | "fair" | "quantile" | "mape":
            return (lambda raw: raw * np.abs(raw)) if "sqrt" in dump.options else links.identity
        case "custom" | "lambdarank" | "rank_xendcg":
            return links.identity
        case "poisson" | "gamma" | "tweedie":
            return links.exp
        case "binary" | "multiclassova" | "cross_entropy":
            return links.chain(links.scaled(float(dump.options.get("sigmoid", 1))), links.sigmoid)
        case "cross_entropy_lambda":
            return links.chain(links.exp, np.log1p)
        case "multiclass":
            return links.library_softmax
    raise Unreadable(f"LightGBM's objective {dump.objective!r} isn't known")


def _encode(booster: Any, zero_is_gap: Array, is_category: Array, table: Table) -> Any:
    X = table.native
    is_pandas = isinstance(table, PandasTable)
    if is_pandas and (booster.pandas_categorical or not table.is_plain):
        convert = sys.modules["lightgbm.basic"]._data_from_pandas
        X = convert(X, "auto", "auto", booster.pandas_categorical)[0]
    elif table.labels is not None:
        X = table.to_matrix()
    elif X.dtype.kind in "biu" or X.dtype == np.float16:
        X = X.astype(np.float32)
    X = as_numbers(X)
    if is_pandas or isinstance(table.native, np.ndarray):
        X = overwritten(X, 0, lambda cells: cells == -_ZERO)  # which may be a threshold

    def by_cell(by_column: Array) -> Array:
        return by_column[X.indices] if sparse.issparse(X) else by_column

    if is_category.any():
        codes = stored(X)[..., by_cell(is_category)]
        if ((codes < 0) & (codes > -1)).any():
            raise Unreadable("a category code is between -1 and 0")
    if zero_is_gap.any():
        X = overwritten(X, np.nan, lambda cells: (np.abs(cells) <= _ZERO) & by_cell(zero_is_gap))
    return X
