import contextlib
import json

import numpy as np
import pytest
from reader_checks import make_data

from featimp import _core


@pytest.mark.parametrize("layout", [".17g", ".6g", ".15f", ".25f", "e"])
def test_numbers_equal_pythons(layout):
    rng = np.random.default_rng(0)
    values = rng.normal(size=30_000) * 10.0 ** rng.integers(-9, 19, 30_000)
    words = [format(value, layout) for value in values] + ["inf", "-0", "7", "9007199254740993"]
    found = _core.parse_numbers(("  " + " ".join(words) + " ").encode())
    assert found.tobytes() == np.array([float(word) for word in words]).tobytes()


@pytest.mark.parametrize("text", [b"-", b".", b"1.2.3", b"1 x", b"1\0"])
def test_other_text_is_an_error(text):
    with pytest.raises(ValueError, match="could not convert"):
        _core.parse_numbers(text)


@pytest.fixture(scope="module")
def booster():
    model = pytest.importorskip("xgboost").XGBRegressor(n_estimators=2, booster="dart", n_jobs=1)
    return model.fit(*make_data(0, n_rows=20)).get_booster()


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        value = np.frombuffer(value[1], value[0]).tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    return np.float32(value) if isinstance(value, float) else value


def test_ubjson_equals_json(booster):
    found = _core.parse_ubjson(bytes(booster.save_raw("ubj")))
    assert plain(found) == plain(json.loads(booster.save_raw("json")))


def test_damaged_ubjson_is_an_error(booster):
    data, rng = bytes(booster.save_raw("ubj")), np.random.default_rng(0)
    for position in rng.integers(len(data), size=500):
        with pytest.raises(ValueError, match="damaged"):
            _core.parse_ubjson(data[:position])
        with contextlib.suppress(ValueError):
            _core.parse_ubjson(data[:position] + rng.bytes(1) + data[position + 1 :])
    with pytest.raises(ValueError, match="nested"):
        _core.parse_ubjson(b"[#i\x01" * 10_000)
