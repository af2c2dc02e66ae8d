"""Cases that could be far slower than their neighbours, each beside the plain one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import inspection
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import featimp
from bench import shipped
from bench.forests import text_columns
from bench.harness import Row, clock, need
from bench.workloads import Workload, classification, regression


def permute(
    model: Any, data: Workload, call: Any = featimp.permutation_importance, **more: Any
) -> Any:
    options = {"scoring": data.scoring, "n_repeats": data.repeats, "random_state": 0} | more
    return partial(call, model, data.X_test, data.y_test, **options)


def beside(case: str, call: Callable[[], Any], plain: str, other: Any, **target: float) -> Row:
    times = np.median(
        [[clock(each, budget=0.2).seconds for each in (call, other)] for _ in "abc"], 0
    )
    return Row(case, plain, *times, **target)


def on_boosters(data: Workload) -> Iterator[Row]:
    def codes(X: Any) -> Any:
        return X.assign(**{name: X[name].str[6:].astype(int) for name in text_columns(X)})

    numbers = data.convert(codes)
    model = shipped.lightgbm(numbers).fit(numbers.X, numbers.y)
    plain = permute(model, numbers)
    yield beside("AUC", permute(model, numbers, scoring="roc_auc"), "log loss", plain, ceiling=2)
    pairs = {str(first): [first, first + 1] for first in range(0, data.X.shape[1] - 1, 2)}
    yield beside(
        "groups of two columns",
        permute(model, numbers, features=pairs),
        "single columns",
        plain,
        ceiling=1.5,
    )
    levels = data.convert(lambda X: X.astype(dict.fromkeys(text_columns(X), "category")))
    by_sets = shipped.lightgbm(levels).fit(levels.X, levels.y)
    yield beside("category splits", permute(by_sets, levels), "the same as codes", plain, ceiling=3)

    amounts = shipped.amounts(numbers)
    model = shipped.lightgbm(amounts, objective="poisson").fit(amounts.X, amounts.y)
    plain = permute(model, amounts, scoring="r2")
    deviance = permute(model, amounts, scoring="neg_mean_poisson_deviance")
    yield beside("Poisson deviance", deviance, "R²", plain, ceiling=1.5)
    zeros = amounts.but(y_test=amounts.y_test * (np.arange(len(amounts.y_test)) % 20 == 0))
    yield beside(
        "a target that is 95% zero", permute(model, zeros, scoring="r2"), "R²", plain, ceiling=1.5
    )


def on_wide_inputs(data: Workload) -> Iterator[Row]:
    rng = np.random.default_rng(0)

    def widen(X: Any) -> Any:
        words = rng.zipf(1.3, (len(X), 12)) % 8000
        notes = [" ".join(f"w{word}" for word in row) for row in words]
        return X[["number_6", "number_7"]].assign(shop=rng.integers(8000, size=len(X)), notes=notes)

    data = shipped.amounts(data.convert(widen))
    steps = {
        "one-hot of 8,000 levels": (OneHotEncoder(handle_unknown="ignore"), ["shop"]),
        "TF-IDF": (TfidfVectorizer(), "notes"),
    }
    for name, step in steps.items():
        columns = make_column_transformer(step, ("passthrough", ["number_6", "number_7"]))
        model = make_pipeline(columns, Ridge()).fit(data.X, data.y)
        peer = permute(model, data, inspection.permutation_importance)
        yield beside(f"ridge on {name}", permute(model, data), "scikit-learn", peer, floor=4)


def on_wide_frames(size: int) -> Iterator[Row]:
    data = regression(size // 10, size // 50, size // 10).but(repeats=2)
    frames = data.convert(lambda X: need("pandas").DataFrame(X).add_prefix("x"))
    calls = [
        permute(Ridge().fit(each.X, each.y), each, engine="predict") for each in (frames, data)
    ]
    yield beside(f"calls on a frame of {size // 10:,} columns", calls[0], "an array", calls[1])


def on_larger_tables(size: int) -> Iterator[Row]:
    data = classification(size, 2 * size, 20)
    model = data.estimator(featimp).fit(data.X, data.y)
    large, small = (permute(model, d, n_repeats="exact") for d in (data, data.head(0, size // 5)))
    yield beside("exact mode on 10x the rows", large, "a tenth", small, ceiling=15)
    calls = []
    for n_columns in (200, 20):
        wide = regression(size // 5, size // 5, n_columns).convert(
            lambda X: X + np.roll(X, 1, axis=1)
        )
        calls.append(permute(wide.estimator(featimp).fit(wide.X, wide.y), wide, conditional=True))
    yield beside("conditional on 10x the columns", calls[0], "a tenth", calls[1], ceiling=15)
    gaps = np.where(np.random.default_rng(0).random(data.X.shape) < 0.7, np.nan, data.X)
    fits = (partial(data.estimator(featimp).fit, X, data.y) for X in (gaps, data.X))
    yield beside("a fit with 70% NaN", next(fits), "none", next(fits), ceiling=1.5)


def rows(smoke: bool) -> Iterator[Row]:
    data = shipped.business(300, 100).but(trees=4, repeats=2) if smoke else shipped.business()
    yield from on_boosters(data)
    yield from on_wide_inputs(data)
    yield from on_wide_frames(500 if smoke else 10_000)
    yield from on_larger_tables(500 if smoke else 10_000)
