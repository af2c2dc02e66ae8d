"""The six estimators. Their parameters are some of scikit-learn's, with the same defaults."""

import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.inputs.order import row_order
from featimp.inputs.table import as_table
from featimp.inputs.vectors import as_codes, as_target
from featimp.runtime.threads import thread_count
from featimp.trees.bags import OUT_OF_BAG_LEAK
from featimp.trees.base import TreeModel
from featimp.trees.predicting import sum_trees
from featimp.trees.tasks import TreeClassifier, TreeRegressor


@dataclass(kw_only=True, eq=False, repr=False)
class SingleTree(TreeModel):
    splitter: str = "best"
    max_features: float | str | None = None

    bootstrap: ClassVar[bool] = False

    @property
    def _splitter(self) -> str:
        return self.splitter

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        check_is_fitted(self)
        return (self._forest.trees[0].n_nodes + 1) // 2

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        check_is_fitted(self)
        left = self._forest.trees[0].arrays()["left"]
        depth, level = 0, left[:1]
        while (level := level[level >= 0]).size:
            depth, level = depth + 1, left[np.append(level, level + 1)]
        return depth


@dataclass(eq=False, repr=False)
class DecisionTreeClassifier(SingleTree, TreeClassifier):
    """One exact classification tree.

    NaN goes to whichever side scores better, and category and text columns are split as sets.

    Parameters
    ----------
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float
        The count or share of rows that a node needs to be split.
    min_samples_leaf : int or float
        The count or share of rows that each leaf keeps.
    min_weight_fraction_leaf : float
        The share of the weight that each leaf keeps.
    min_impurity_decrease : float
        The least weighted drop in impurity that is worth a split.
    random_state : int or RandomState, optional
        The trees are the same for any number of threads.
    n_jobs : int, optional
        Threads. None is every core.
    criterion : {"gini", "entropy", "log_loss"}
        The last two are the same: entropy in bits.
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Multiplies each row's weight.
    splitter : {"best", "random"}
        "random" draws one threshold for each feature tried.
    max_features : int, float, "sqrt", "log2" or None
        The count or share of features that each split tries. None is all.

    Attributes
    ----------
    classes_, n_classes_ : ndarray, int
        The sorted labels, and their number.
    feature_importances_ : ndarray
        The mean decrease in impurity, which adds up to 1.
    n_features_in_, n_outputs_, max_features_ : int
    feature_names_in_ : ndarray of str
        After a fit on a frame with text labels.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> model = featimp.DecisionTreeClassifier(random_state=0).fit(X, y > 14)
    >>> model.predict(X).shape
    (300,)
    """


@dataclass(eq=False, repr=False)
class DecisionTreeRegressor(SingleTree, TreeRegressor):
    """One exact regression tree, on weighted squared error summed over the outputs.

    NaN goes to whichever side scores better, and category and text columns are split as sets.

    Parameters
    ----------
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float
        The count or share of rows that a node needs to be split.
    min_samples_leaf : int or float
        The count or share of rows that each leaf keeps.
    min_weight_fraction_leaf : float
        The share of the weight that each leaf keeps.
    min_impurity_decrease : float
        The least weighted drop in impurity that is worth a split.
    random_state : int or RandomState, optional
        The trees are the same for any number of threads.
    n_jobs : int, optional
        Threads. None is every core.
    criterion : "squared_error"
    splitter : {"best", "random"}
        "random" draws one threshold for each feature tried.
    max_features : int, float, "sqrt", "log2" or None
        The count or share of features that each split tries. None is all.

    Attributes
    ----------
    feature_importances_ : ndarray
        The mean decrease in impurity, which adds up to 1.
    n_features_in_, n_outputs_, max_features_ : int
    feature_names_in_ : ndarray of str
        After a fit on a frame with text labels.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> model = featimp.DecisionTreeRegressor(random_state=0).fit(X, y)
    >>> model.predict(X).shape
    (300,)
    """


@dataclass(eq=False, repr=False)
class Ensemble(TreeModel):
    n_estimators: int = 100
    _: KW_ONLY
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool | Callable[[Array, Array], float] = False
    progress: bool | None = None

    # Under metadata routing, groups are a splitter's unless the user asks for them here too.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Grow the trees on an array, a list of rows, a frame or a sparse matrix.

        NaN, and category, string, boolean and time columns, are taken as they are. Rows whose
        `sample_weight` is zero have no effect. With `groups`, a label for each row, each tree draws
        whole groups, so that out-of-bag rows are judged by trees that saw none of their group.
        """
        table = as_table(X)
        if groups is not None and not self.bootstrap:
            raise FeatureImportanceError("groups needs bootstrap=True, got bootstrap=False")
        self._fit_table(table, y, sample_weight, as_codes(groups, table.n_rows, "groups"))
        if (
            self.oob_score
            and groups is None
            and row_order(table, as_target(y, table.n_rows)).is_alike
        ):
            warnings.warn(f"oob_score_ is too high: {OUT_OF_BAG_LEAK}", stacklevel=2)
        return self

    @property
    def estimators_(self) -> list[SingleTree]:
        """Each tree as an estimator of its own. Changing the list doesn't change the forest."""
        check_is_fitted(self)
        kind = DecisionTreeClassifier if isinstance(self, TreeClassifier) else DecisionTreeRegressor
        names = {field.name for field in fields(kind)} | {"_encoding"}
        shared = {
            name: value
            for name, value in vars(self).items()
            if name in names or (name.endswith("_") and not name.startswith("oob"))
        }
        members: list[SingleTree] = []
        for tree in self._forest.trees:
            members.append(kind(splitter=self._splitter))
            members[-1].__dict__.update(shared, _bags=None)
            members[-1]._hold([tree], self._forest.n_outputs)
        return members

    def _score_out_of_bag(self, matrix: Any, y: Array) -> None:
        if not self.oob_score or self._bags is None:
            return
        voters = self._bags.out_of_bag()
        votes = voters.sum(axis=0)[:, None]
        means = sum_trees(self._forest, matrix, thread_count(self.n_jobs), voters)
        means /= np.where(votes, votes, np.nan)
        voted = votes[:, 0] > 0
        if not voted.all():
            warnings.warn(
                f"{np.sum(~voted)} rows are in every tree's sample, so oob_score_ leaves them "
                "out: use more trees",
                stacklevel=5,
            )
        metric = self.oob_score if callable(self.oob_score) else self._oob_metric
        self.oob_score_ = metric(y[voted], self._decide(means[voted])) if voted.any() else np.nan
        by_row = np.full((self._bags.n_rows, means.shape[1]), np.nan)
        by_row[self._bags.drawable_rows()] = means
        is_vector = isinstance(self, TreeRegressor) and self.n_outputs_ == 1
        setattr(self, self._oob_attribute, by_row[:, 0] if is_vector else by_row)


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestClassifier(Ensemble, TreeClassifier):
    """Exact classification trees on bootstrap samples, whose class shares are averaged.

    NaN goes to whichever side scores better, and category and text columns are split as sets.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float
        The count or share of rows that a node needs to be split.
    min_samples_leaf : int or float
        The count or share of rows that each leaf keeps.
    min_weight_fraction_leaf : float
        The share of the weight that each leaf keeps.
    min_impurity_decrease : float
        The least weighted drop in impurity that is worth a split.
    random_state : int or RandomState, optional
        The trees are the same for any number of threads.
    n_jobs : int, optional
        Threads. None is every core.
    criterion : {"gini", "entropy", "log_loss"}
        The last two are the same: entropy in bits.
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Multiplies each row's weight.
    bootstrap : bool
        Whether each tree draws its rows with replacement.
    max_samples : int or float, optional
        The count or share of rows that a bootstrap draws.
    oob_score : bool or callable
        Whether to score the out-of-bag rows, or a function `(y, predicted)` to do it by.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.
    max_features : int, float, "sqrt", "log2" or None
        The count or share of features that each split tries. None is all.

    Attributes
    ----------
    classes_, n_classes_ : ndarray, int
        The sorted labels, and their number.
    feature_importances_ : ndarray
        The mean decrease in impurity, which adds up to 1.
    n_features_in_, n_outputs_, max_features_ : int
    feature_names_in_ : ndarray of str
        After a fit on a frame with text labels.
    estimators_ : list of trees
    oob_score_, oob_decision_function_ : float, ndarray
        With `oob_score`.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> model = featimp.RandomForestClassifier(random_state=0).fit(X, y > 14)
    >>> model.predict(X).shape
    (300,)
    """

    max_features: float | str | None = "sqrt"

    _splitter = "best"


@dataclass(kw_only=True, eq=False, repr=False)
class RandomForestRegressor(Ensemble, TreeRegressor):
    """Exact regression trees on bootstrap samples, averaged.

    NaN goes to whichever side scores better, and category and text columns are split as sets.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float
        The count or share of rows that a node needs to be split.
    min_samples_leaf : int or float
        The count or share of rows that each leaf keeps.
    min_weight_fraction_leaf : float
        The share of the weight that each leaf keeps.
    min_impurity_decrease : float
        The least weighted drop in impurity that is worth a split.
    random_state : int or RandomState, optional
        The trees are the same for any number of threads.
    n_jobs : int, optional
        Threads. None is every core.
    criterion : "squared_error"
    bootstrap : bool
        Whether each tree draws its rows with replacement.
    max_samples : int or float, optional
        The count or share of rows that a bootstrap draws.
    oob_score : bool or callable
        Whether to score the out-of-bag rows, or a function `(y, predicted)` to do it by.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.
    max_features : int, float, "sqrt", "log2" or None
        The count or share of features that each split tries. None is all.

    Attributes
    ----------
    feature_importances_ : ndarray
        The mean decrease in impurity, which adds up to 1.
    n_features_in_, n_outputs_, max_features_ : int
    feature_names_in_ : ndarray of str
        After a fit on a frame with text labels.
    estimators_ : list of trees
    oob_score_, oob_prediction_ : float, ndarray
        With `oob_score`.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> model = featimp.RandomForestRegressor(random_state=0).fit(X, y)
    >>> model.predict(X).shape
    (300,)
    """

    max_features: float | str | None = 1.0

    _splitter = "best"


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesClassifier(Ensemble, TreeClassifier):
    """Classification trees that draw one threshold per candidate feature, and keep the best.

    NaN goes to whichever side scores better, and category and text columns are split as sets.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float
        The count or share of rows that a node needs to be split.
    min_samples_leaf : int or float
        The count or share of rows that each leaf keeps.
    min_weight_fraction_leaf : float
        The share of the weight that each leaf keeps.
    min_impurity_decrease : float
        The least weighted drop in impurity that is worth a split.
    random_state : int or RandomState, optional
        The trees are the same for any number of threads.
    n_jobs : int, optional
        Threads. None is every core.
    criterion : {"gini", "entropy", "log_loss"}
        The last two are the same: entropy in bits.
    class_weight : dict, "balanced" or "balanced_subsample", optional
        Multiplies each row's weight.
    bootstrap : bool
        Whether each tree draws its rows with replacement.
    max_samples : int or float, optional
        The count or share of rows that a bootstrap draws.
    oob_score : bool or callable
        Whether to score the out-of-bag rows, or a function `(y, predicted)` to do it by.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.
    max_features : int, float, "sqrt", "log2" or None
        The count or share of features that each split tries. None is all.

    Attributes
    ----------
    classes_, n_classes_ : ndarray, int
        The sorted labels, and their number.
    feature_importances_ : ndarray
        The mean decrease in impurity, which adds up to 1.
    n_features_in_, n_outputs_, max_features_ : int
    feature_names_in_ : ndarray of str
        After a fit on a frame with text labels.
    estimators_ : list of trees
    oob_score_, oob_decision_function_ : float, ndarray
        With `oob_score`.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> model = featimp.ExtraTreesClassifier(random_state=0).fit(X, y > 14)
    >>> model.predict(X).shape
    (300,)
    """

    max_features: float | str | None = "sqrt"
    bootstrap: bool = False

    _splitter = "random"


@dataclass(kw_only=True, eq=False, repr=False)
class ExtraTreesRegressor(Ensemble, TreeRegressor):
    """Regression trees that draw one threshold per candidate feature, and keep the best.

    NaN goes to whichever side scores better, and category and text columns are split as sets.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    max_depth : int, optional
        The most splits from the root to a leaf.
    min_samples_split : int or float
        The count or share of rows that a node needs to be split.
    min_samples_leaf : int or float
        The count or share of rows that each leaf keeps.
    min_weight_fraction_leaf : float
        The share of the weight that each leaf keeps.
    min_impurity_decrease : float
        The least weighted drop in impurity that is worth a split.
    random_state : int or RandomState, optional
        The trees are the same for any number of threads.
    n_jobs : int, optional
        Threads. None is every core.
    criterion : "squared_error"
    bootstrap : bool
        Whether each tree draws its rows with replacement.
    max_samples : int or float, optional
        The count or share of rows that a bootstrap draws.
    oob_score : bool or callable
        Whether to score the out-of-bag rows, or a function `(y, predicted)` to do it by.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.
    max_features : int, float, "sqrt", "log2" or None
        The count or share of features that each split tries. None is all.

    Attributes
    ----------
    feature_importances_ : ndarray
        The mean decrease in impurity, which adds up to 1.
    n_features_in_, n_outputs_, max_features_ : int
    feature_names_in_ : ndarray of str
        After a fit on a frame with text labels.
    estimators_ : list of trees
    oob_score_, oob_prediction_ : float, ndarray
        With `oob_score`.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> model = featimp.ExtraTreesRegressor(random_state=0).fit(X, y)
    >>> model.predict(X).shape
    (300,)
    """

    max_features: float | str | None = 1.0
    bootstrap: bool = False

    _splitter = "random"
