"""A study of five features whose roles are known. Open it with `marimo edit`."""

import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Five features")

with app.setup:
    import marimo as mo
    import numpy as np
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LinearRegression, LogisticRegression
    from sklearn.model_selection import train_test_split

    import featimp


@app.function
def listed(names):
    return ", ".join(f"**{name}**" for name in names) or "none"


@app.function
def leader(result):
    return result.feature_names[result.importances_mean.argmax()]


@app.cell(hide_code=True)
def _():
    mo.md("""
    # Five features, two models

    In this simulated table we know each column's role: two carry the signal, one is made from
    those two, and two are noise. That lets us see what each kind of importance really measures.
    The findings are computed from the results, so move the slider and read them again.
    """)
    return


@app.cell(hide_code=True)
def _():
    depth = mo.ui.slider(1, 20, value=6, label="Depth of the forest's trees", show_value=True)
    mo.output.replace(depth)
    return (depth,)


@app.cell
def _():
    names = ["informative 1", "informative 2", "redundant", "noise 1", "noise 2"]
    X, y = make_classification(
        n_samples=1200,
        n_features=5,
        n_informative=2,
        n_redundant=1,
        weights=[0.6, 0.4],
        flip_y=0.03,
        shuffle=False,  # keeps the columns in the order of their names
        random_state=42,
    )
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.35, stratify=y, random_state=42
    )
    settings = {"scoring": "accuracy", "n_repeats": 15, "feature_names": names, "random_state": 42}
    return X_test, X_train, names, settings, y_test, y_train


@app.cell
def _(X_test, X_train, depth, settings, y_test, y_train):
    forest = RandomForestClassifier(max_depth=depth.value, random_state=42).fit(X_train, y_train)
    logistic = LogisticRegression(random_state=42).fit(X_train, y_train)
    models = {"forest": forest, "logistic regression": logistic}
    shuffled = {
        label: featimp.permutation_importance(model, X_test, y_test, **settings)
        for label, model in models.items()
    }
    return forest, models, shuffled


@app.cell(hide_code=True)
def _(shuffled):
    _each = " ".join(
        f"The {label} has an accuracy of {result.baseline_score:.1%}, and loses most without "
        f"**{leader(result)}**: {100 * result.importances_mean.max():.1f} points."
        for label, result in shuffled.items()
    )
    _agree = len({leader(result) for result in shuffled.values()}) == 1
    _text = mo.md(f"""
    ## Importance belongs to a model

    Shuffle one column of the test rows, and see how much accuracy is lost. {_each}
    On the same table, the two lean on {"the same column" if _agree else "different columns"}.
    """)
    mo.vstack([_text, featimp.compare(shuffled).plot()])
    return


@app.cell
def _(forest, names, shuffled):
    mdi = featimp.mean_decrease_impurity(forest, feature_names=names)
    methods = featimp.compare({"MDI": mdi, "permutation": shuffled["forest"]})
    return mdi, methods


@app.cell(hide_code=True)
def _(mdi, methods):
    _text = mo.md(f"""
    ## Training rows against test rows

    MDI adds up what the forest's splits gained on the training rows, so fitting noise counts too.
    It gives the two noise columns {mdi["noise 1"].mean + mdi["noise 2"].mean:.1%} of the total.
    The columns that it rates and the test rows don't confirm: {listed(methods.unconfirmed)}.
    """)
    mo.vstack([_text, methods])
    return


@app.function
def shuffle_by_hand(model, X, y, n_repeats, seed):
    """Permutation importance as a plain loop, with the row orders that scikit-learn draws."""
    baseline = np.mean(model.predict(X) == y)
    generator = np.random.RandomState(np.random.RandomState(seed).randint(2**31))
    step, order = np.arange(len(X)), np.arange(len(X))
    drops = np.empty((X.shape[1], n_repeats))
    for repeat in range(n_repeats):
        generator.shuffle(step)
        order = order[step]
        for column in range(X.shape[1]):
            changed = X.copy()
            changed[:, column] = X[order, column]
            drops[column, repeat] = baseline - np.mean(model.predict(changed) == y)
    return drops


@app.cell
def _(X_test, models, settings, shuffled, y_test):
    _repeats, _seed = settings["n_repeats"], settings["random_state"]
    gaps = [
        shuffle_by_hand(model, X_test, y_test, _repeats, _seed) - shuffled[label].importances
        for label, model in models.items()
    ]
    largest_gap = np.abs(gaps).max()
    return gaps, largest_gap


@app.cell(hide_code=True)
def _(gaps, largest_gap, shuffled):
    mo.md(f"""
    ## The same numbers as a plain loop?

    The loop above calls each model once for every column and repeat. featimp used its
    {shuffled["forest"].engine} engine for the forest. Over all {np.size(gaps)} values the largest
    difference is {largest_gap:.1e}, so they **{"agree" if largest_gap < 1e-9 else "disagree"}**.
    """)
    return


@app.cell
def _(X_test, forest, names, settings, y_test):
    _groups = {"signal": names[:3], "noise": names[3:]}
    grouped = featimp.permutation_importance(forest, X_test, y_test, features=_groups, **settings)
    conditional = featimp.permutation_importance(
        forest, X_test, y_test, conditional=True, **settings
    )
    return conditional, grouped


@app.cell(hide_code=True)
def _(X_train, grouped, shuffled):
    _explained = LinearRegression().fit(X_train[:, :2], X_train[:, 2])
    _together, _apart = grouped["signal"].mean, shuffled["forest"].importances_mean[:3].sum()
    _text = mo.md(f"""
    ## The redundant column, in a group

    The two informative columns explain {_explained.score(X_train[:, :2], X_train[:, 2]):.0%} of
    the redundant one's variance. Shuffling it alone therefore makes rows that could never occur.
    Moving all three by one row order keeps them consistent, and costs the forest
    {100 * _together:.1f} points. That is {"more" if _together > _apart else "no more"} than the
    {100 * _apart:.1f} that their separate importances add up to.
    """)
    mo.vstack([_text, grouped])
    return


@app.cell(hide_code=True)
def _(conditional, shuffled):
    _plain, _given = shuffled["forest"]["redundant"].mean, conditional["redundant"].mean
    _verdict = (
        "most of what the forest takes from it is in the other columns too"
        if _given < _plain / 2
        else "conditioning leaves most of its importance in place"
    )
    _text = mo.md(f"""
    ## The redundant column, given the others

    A conditional shuffle swaps values only among rows that are alike in the other columns. It asks
    what a column adds to them. The redundant one goes from {100 * _plain:.1f} points to
    {100 * _given:.1f}, so {_verdict}. Rows are alike only approximately, which can leave a little
    to a column that adds nothing.
    """)
    _both = featimp.compare({"plain": shuffled["forest"], "conditional": conditional})
    mo.vstack([_text, _both.plot()])
    return


if __name__ == "__main__":
    app.run()
