"""Rank what predicts the progress of diabetes, in three ways.

Run `python examples/quickstart.py`, and add file names to save a figure (needs Matplotlib)
and a report.
The table is from Efron, Hastie, Johnstone and Tibshirani (2004), and comes with scikit-learn.
"""

import sys

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

import featimp

X, y = load_diabetes(return_X_y=True, scaled=False)
names = ["age", "sex", "body mass index", "blood pressure", "cholesterol", "LDL", "HDL"]
names += ["cholesterol / HDL", "triglycerides", "blood sugar"]

# A column that can't matter shows what each method makes of noise.
X = np.column_stack([X, np.random.default_rng(0).random(len(X))])
names.append("random number")

X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
forest = featimp.RandomForestRegressor(n_estimators=300, max_features=4, random_state=0)
forest.fit(X_train, y_train)

results = {
    # What the trees split on, while they trained.
    "MDI": featimp.mean_decrease_impurity(forest, feature_names=names),
    # What this fitted forest needs, on rows that it hasn't seen.
    "Permutation": featimp.permutation_importance(
        forest, X_test, y_test, n_repeats=10, feature_names=names, random_state=0
    ),
    # What such a forest needs, refitted and tested in each of ten folds.
    "MDA": featimp.mean_decrease_accuracy(
        forest, X, y, cv=10, n_repeats=10, feature_names=names, random_state=0
    ),
}
for result in results.values():
    print(result, end="\n\n")

comparison = featimp.compare(results)
print("Rated by MDI, but not confirmed on held-out rows:", ", ".join(comparison.unconfirmed))

if len(sys.argv) > 1:
    comparison.plot().savefig(sys.argv[1], dpi=150)
    print("Saved", sys.argv[1])
if len(sys.argv) > 2:
    sexes = np.where(X_test[:, 1] == 1, "sex 1", "sex 2")
    title = "What predicts the progress of diabetes"
    page = featimp.report(
        forest, X_test, y_test, by=sexes, title=title, feature_names=names, random_state=0
    )
    page.save(sys.argv[2])
    print("Saved", sys.argv[2])
