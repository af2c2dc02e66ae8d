"""Feature importance: which features a model depends on, and how sure that is."""

from featimp.errors import (
    EmptyInputError,
    FeatureImportanceError,
    LengthMismatchError,
    PredictionCountError,
    RaggedInputError,
    SplitIndexError,
)
from featimp.results.comparison import Comparison, compare
from featimp.results.importances import Importances
from featimp.splitters.purged import CombinatorialPurgedKFold, PurgedKFold, PurgedWalkForward
from featimp.structure.clusters import cluster_features
from featimp.structure.components import orthogonal_features, pca_rank_correlation
from featimp.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from featimp.methods.impurity import mean_decrease_impurity, oob_impurity_importance

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "mean_decrease_impurity",
    "oob_impurity_importance",
    "CombinatorialPurgedKFold",
    "Comparison",
    "EmptyInputError",
    "FeatureImportanceError",
    "Importances",
    "LengthMismatchError",
    "PredictionCountError",
    "PurgedKFold",
    "PurgedWalkForward",
    "RaggedInputError",
    "SplitIndexError",
    "cluster_features",
    "compare",
    "orthogonal_features",
    "pca_rank_correlation",
]
