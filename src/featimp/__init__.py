"""Feature importance: which features a model depends on, and how sure that is."""

from featimp import kernels
from featimp.errors import (
    EmptyInputError,
    FeatureImportanceError,
    LengthMismatchError,
    PredictionCountError,
    RaggedInputError,
    SplitIndexError,
)
from featimp.methods.backward import BackwardSelector
from featimp.methods.boruta import BorutaSelector
from featimp.methods.effects import feature_effects
from featimp.methods.explainer import Explainer
from featimp.methods.impurity import mean_decrease_impurity, oob_impurity_importance
from featimp.methods.interactions import interaction_importance
from featimp.methods.mda import mean_decrease_accuracy
from featimp.methods.out_of_bag import oob_permutation_importance
from featimp.methods.permutation import permutation_importance
from featimp.methods.refits import drop_column_importance, single_feature_importance
from featimp.methods.report import report
from featimp.methods.sage import sage_importance
from featimp.methods.segments import segment_importance
from featimp.methods.shapley import shap_importance, shap_values
from featimp.results.attributions import Attributions
from featimp.results.comparison import Comparison, compare
from featimp.results.effects import Effects
from featimp.results.importances import Importances
from featimp.results.report import Report
from featimp.results.segments import Segments
from featimp.scoring.by_group import ndcg, rank_ic
from featimp.splitters.purged import CombinatorialPurgedKFold, PurgedKFold, PurgedWalkForward
from featimp.structure.clusters import cluster_features
from featimp.structure.components import orthogonal_features, pca_rank_correlation
from featimp.trees.estimators import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from featimp.version import __version__ as __version__

__all__ = [
    "Attributions",
    "BackwardSelector",
    "BorutaSelector",
    "CombinatorialPurgedKFold",
    "Comparison",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "Effects",
    "EmptyInputError",
    "Explainer",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "FeatureImportanceError",
    "Importances",
    "LengthMismatchError",
    "PredictionCountError",
    "PurgedKFold",
    "PurgedWalkForward",
    "RaggedInputError",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Report",
    "Segments",
    "SplitIndexError",
    "cluster_features",
    "compare",
    "drop_column_importance",
    "feature_effects",
    "interaction_importance",
    "kernels",
    "mean_decrease_accuracy",
    "mean_decrease_impurity",
    "ndcg",
    "oob_impurity_importance",
    "oob_permutation_importance",
    "orthogonal_features",
    "pca_rank_correlation",
    "permutation_importance",
    "rank_ic",
    "report",
    "sage_importance",
    "segment_importance",
    "shap_importance",
    "shap_values",
    "single_feature_importance",
]
