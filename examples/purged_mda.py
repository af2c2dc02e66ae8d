"""From a simulated price series with overlapping labels to a clustered, purged MDA.

Two hidden signals, carry and flow, move the price. Each is seen through three noisy features.
Volatility and interest rates drift slowly and say nothing about the direction of the price.
"""

import numpy as np
from scipy.signal import lfilter
from sklearn.model_selection import KFold

import featimp

N_DAYS, HORIZON = 5_000, 10
rng = np.random.default_rng(0)


def drifting(persistence):
    """An AR(1) series with variance 1."""
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], rng.normal(size=N_DAYS))


carry, flow, volatility, rates = (drifting(p) for p in (0.97, 0.93, 0.995, 0.999))
returns = 0.01 * np.exp(0.2 * volatility) * (0.2 * carry + 0.3 * flow + rng.normal(size=N_DAYS))
price = 100 * np.exp(np.cumsum(returns))
days = np.busday_offset("2005-01-03", np.arange(N_DAYS))

columns = {
    f"{name}_{view}": hidden + noise * drifting(0.95)
    for name, hidden, noise in [
        ("carry", carry, 0.3),
        ("flow", flow, 0.3),
        ("volatility", volatility, 0.2),
        ("rates", rates, 0.1),
    ]
    for view in "abc"
}

# Each label looks HORIZON days ahead, so it shares most of its returns with its neighbours.
X, names = np.column_stack(list(columns.values()))[:-HORIZON], list(columns)
y = price[HORIZON:] > price[:-HORIZON]
start, end = days[:-HORIZON], days[HORIZON:]

groups = featimp.cluster_features(X, feature_names=names)
print("Clusters:", *groups.values(), sep="\n  ")

forest = featimp.RandomForestClassifier(
    criterion="entropy", max_features=1, min_samples_leaf=5, random_state=0
)
for title, cv in [
    ("Shuffled folds, which leak", KFold(10, shuffle=True, random_state=0)),
    ("Purged folds", featimp.PurgedKFold(10, start=start, end=end, embargo=0.01)),
]:
    result = featimp.mean_decrease_accuracy(
        forest, X, y, cv=cv, features=groups, feature_names=names, random_state=0
    )
    found = np.array(result.feature_names)[result.p_values() < 0.05]
    print(f"\n{title}\n{result}\nSignificant at 5%: {'; '.join(found)}")
