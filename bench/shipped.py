"""Models as people ship them, on a table as businesses have it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    StackingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)

from bench.forests import text_columns
from bench.harness import need
from bench.workloads import Workload

LEVELS = [3, 4, 6, 12, 25, 50, 200]


def business(n_train: int = 20_000, n_test: int = 5_000) -> Workload:
    """18 skewed numbers and counts, a third of them with gaps, and 7 text columns."""
    rng, n_rows = np.random.default_rng(0), n_train + n_test
    hidden = rng.normal(size=(n_rows, 18))
    signal = hidden[:, :10] @ np.linspace(0.7, 0.1, 10) + 0.5 * hidden[:, 0] * hidden[:, 5]
    columns: dict[str, Any] = {}
    for position, values in enumerate(hidden.T):
        values = [values, np.exp(values), np.exp(1 + values).round()][position % 3]
        is_gap = rng.random(n_rows) < 0.15 * (position < 6)
        columns[f"number_{position}"] = np.where(is_gap, np.nan, values)
    for count in LEVELS:
        codes = (count * rng.random(n_rows) ** 2).astype(int)
        signal += 0.4 * rng.normal(size=count)[codes]
        columns[f"text_{count}"] = np.array([f"level {code}" for code in range(count)])[codes]
    X, y = need("pandas").DataFrame(columns), (signal + rng.logistic(size=n_rows) > 1) * 1
    return Workload(X[:n_train], y[:n_train], X[n_train:], y[n_train:], trees=200)


def amounts(data: Workload) -> Workload:
    """A positive, skewed target in place of the classes."""
    rng = np.random.default_rng(0)
    y, y_test = (np.exp(2 * each + rng.normal(0, 0.5, len(each))) for each in (data.y, data.y_test))
    return data.but(y=y, y_test=y_test, is_classification=False)


def encoded(data: Workload, encoder: Any, *steps: Any, others: Any = "passthrough") -> Any:
    columns = make_column_transformer((encoder, text_columns(data.X)), remainder=others)
    return make_pipeline(columns, *steps)


def ordinal(data: Workload, model: Any) -> Any:
    return encoded(
        data, OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), model
    )


def lightgbm(data: Workload, **options: Any) -> Any:
    kind = "LGBMClassifier" if data.is_classification else "LGBMRegressor"
    return getattr(need("lightgbm"), kind)(n_estimators=data.trees, verbose=-1, **options)


def histogram(data: Workload) -> Any:
    kind = (
        HistGradientBoostingClassifier if data.is_classification else HistGradientBoostingRegressor
    )
    return kind(max_iter=data.trees, early_stopping=False)


def log_target(data: Workload) -> Any:
    inner = encoded(data, TargetEncoder(target_type="continuous"), histogram(data))
    return TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp)


def stack(data: Workload) -> Any:
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    linear = encoded(
        data, OneHotEncoder(handle_unknown="ignore"), LogisticRegression(), others=scaled
    )
    members = [ordinal(data, lightgbm(data)), ordinal(data, histogram(data)), linear]
    return StackingClassifier(list(zip("abc", members, strict=True)), cv=2)


def sampled(data: Workload) -> Any:
    encoder, sampler = need("category_encoders").TargetEncoder(), need("imblearn.under_sampling")
    steps = encoder, sampler.RandomUnderSampler(random_state=0), lightgbm(data)
    return need("imblearn.pipeline").make_pipeline(*steps)


def ratio(two: Any) -> Any:
    return (two.iloc[:, :1] / (1 + two.iloc[:, 1:].abs().to_numpy())).to_numpy()


def custom_step(data: Workload) -> Any:
    model = ordinal(data, lightgbm(data))
    two = [name for name in data.X if name not in text_columns(data.X)][:2]
    model[0].transformers.append(("ratio", FunctionTransformer(ratio), two))
    return model


def catboost(data: Workload) -> Any:
    options = {"verbose": 0, "allow_writing_files": False, "cat_features": text_columns(data.X)}
    return need("catboost").CatBoostClassifier(data.trees, **options)


# The floor, and the model for a workload.
MODELS: dict[str, tuple[float | None, Callable[[Workload], Any]]] = {
    "log target and target encoder": (40, log_target),
    "calibrated pipeline": (40, lambda d: CalibratedClassifierCV(ordinal(d, lightgbm(d)), cv=3)),
    "moved threshold": (
        40,
        lambda d: FixedThresholdClassifier(ordinal(d, lightgbm(d)), threshold=0.3),
    ),
    "stack of two boosters and a linear model": (40, stack),
    "sampler and category_encoders": (30, sampled),
    "skrub TableVectorizer": (
        30,
        lambda d: make_pipeline(need("skrub").TableVectorizer(), histogram(d)),
    ),
    "a custom step on two columns": (None, custom_step),
    "CatBoost with categories": (8, catboost),
}


def fitted(name: str, data: Workload) -> tuple[Any, Workload]:
    """One of those models, and the data as it takes them."""
    data = amounts(data) if name.startswith("log") else data
    if name.startswith("CatBoost"):  # which takes no gaps in text
        data = data.convert(lambda X: X.fillna(dict.fromkeys(text_columns(X), "?")))
    model = MODELS[name][1](data).fit(data.X, data.y)
    return model, data.but(scorer="accuracy" if "threshold" in name else None)
