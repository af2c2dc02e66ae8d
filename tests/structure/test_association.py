import numpy as np
import pandas as pd
import pytest
from scipy import stats

import featimp
from featimp.runtime.threads import slices
from featimp.structure.association import Levels


@pytest.mark.parametrize("n_levels", [3, 40])
def test_cramers_v_and_the_correlation_ratio_by_their_definitions(n_levels):
    rng, n = np.random.default_rng(0), 900
    a = rng.integers(n_levels, size=n)
    b, x = (a + rng.integers(2, size=n)) % 4, stats.zscore(a % 2 + rng.normal(size=n))
    table, levels = pd.crosstab(a, b).to_numpy(), Levels([a, b])
    sizes = np.array(table.shape) - 1
    excess = stats.chi2_contingency(table, False).statistic / n - sizes.prod() / (n - 1)
    assert levels.cramers_v()[0, 1] == pytest.approx(
        (excess / min(sizes - sizes**2 / (n - 1))) ** 0.5
    )
    within = pd.Series(x).groupby(a).transform(lambda part: part - part.mean())
    expected = (1 - (within**2).sum() / (n - n_levels) / x.var(ddof=1)) ** 0.5
    assert levels.correlation_ratios(x[:, None])[0, 0] == pytest.approx(expected)


def test_text_joins_what_it_goes_with_and_an_identifier_nothing():
    rng, n = np.random.default_rng(0), 1000
    town, age = rng.integers(30, size=n), rng.uniform(18, 90, n)
    frame = pd.DataFrame(
        {
            "id": [f"person {row}" for row in range(n)],
            "town": [f"town {code}" for code in town],
            "age": np.where(rng.random(n) < 0.1, np.nan, age),
            "ticket": [f"ticket {code}" for code in rng.integers(400, size=n)],
            "region": pd.Categorical(town // 6),
            "band": pd.cut(age, 5).astype(str),
            "colour": rng.choice(["red", "blue", None], n),
            "noise": rng.normal(size=n),
        }
    )
    joined = [group for group in featimp.cluster_features(frame).values() if len(group) > 1]
    assert joined == [["town", "region"], ["age", "band"]]


@pytest.mark.parametrize("sizes", [[2, 5, 3, 4, 2], [30, 2, 17, 9, 3]])
def test_every_pair_is_as_it_is_alone(monkeypatch, sizes):
    rng = np.random.default_rng(0)
    common = rng.random(400)
    columns = [(size * np.where(rng.random(400) < 0.7, common, rng.random(400))) for size in sizes]
    columns = [column.astype(int) for column in columns]
    expected = [[Levels([a, b]).cramers_v()[0, 1] for a in columns] for b in columns]
    monkeypatch.setattr("featimp.structure.association.slices", lambda n, _: slices(n, 2))
    np.testing.assert_allclose(Levels(columns).cramers_v(), expected)
