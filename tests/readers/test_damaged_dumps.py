"""A booster whose dump is damaged is called instead, or read where the damage doesn't matter."""

import re

import numpy as np
import pytest
from reader_checks import make_frame

import featimp

lgb = pytest.importorskip("lightgbm")
xgb = pytest.importorskip("xgboost")
cb = pytest.importorskip("catboost")

X, Y = make_frame(0, n_rows=120)
LEVELS = X.astype({"colour": object, "shop": object}).fillna({"colour": "", "shop": ""})
# Small, since a count that asks for all the memory there is would be granted.
NUMBERS = [-9, -1, 0, 1, 9, 10**5]


def lightgbm():
    model = lgb.LGBMRegressor(n_estimators=3, min_child_samples=3, min_data_per_group=3, verbose=-1)
    return model.fit(X, Y), X, model.booster_, "model_to_string"


def xgboost():
    model = xgb.XGBRegressor(n_estimators=3, max_depth=3, enable_categorical=True, n_jobs=1)
    return model.fit(X, Y), X, model.get_booster(), "save_raw"


def catboost(**options):
    model = cb.CatBoostRegressor(
        iterations=12, depth=3, cat_features=["colour", "shop"], thread_count=1, **options
    )
    model.set_params(verbose=0, allow_writing_files=False)
    return model.fit(LEVELS, Y), LEVELS, model, "_serialize_model"


BOOSTERS = {
    "lightgbm": lightgbm,
    "xgboost": xgboost,
    "catboost": catboost,
    "catboost, asymmetric": lambda: catboost(grow_policy="Depthwise", max_ctr_complexity=1),
}


def damaged_text(text, rng):
    numbers = list(re.finditer(r"(?<=[= ])-?[\d.]+", text[: text.index("end of trees")]))
    start, end = numbers[rng.integers(len(numbers))].span()
    return text[:start] + rng.choice([*map(str, NUMBERS), "", "nan", "1 1"]) + text[end:]


def damaged_bytes(data, rng):
    start = 4 * rng.integers(len(data) // 4)
    word = np.array(rng.choice(NUMBERS), "<i4").tobytes()
    return bytes(data[:start]) + (word + data[start + 4 :] if rng.random() < 0.9 else b"")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", BOOSTERS)
def test_a_damaged_dump_never_crashes_a_call(name, monkeypatch):
    model, table, holder, method = BOOSTERS[name]()
    dump, rng, engines = getattr(holder, method), np.random.default_rng(0), set()
    damage = damaged_text if name == "lightgbm" else damaged_bytes
    for _ in range(40):
        seed = rng.integers(2**32)

        def damaged(*arguments, seed=seed):
            return damage(dump(*arguments), np.random.default_rng(seed))

        monkeypatch.setattr(holder, method, damaged)
        shuffled = featimp.permutation_importance(model, table, Y, n_repeats=2, random_state=0)
        shapley = featimp.shap_values(model, table[:2], random_state=0)
        assert np.isfinite(shuffled.importances).all()
        totals = shapley.base_values + shapley.values.sum(axis=1)
        np.testing.assert_allclose(totals, model.predict(table[:2]), rtol=1e-5)
        engines.add(shuffled.engine)
    assert engines == {"compiled", "predict"}
