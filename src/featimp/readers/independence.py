"""Which models predict each row without regard to the other rows in the call."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

from featimp.readers import bare
from featimp.readers.identity import distinct, kind_of, kinds, replaced_method
from featimp.readers.models import READERS

SEARCHES = kinds(
    "sklearn", "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV"
)
ONE_TO_ONE = kinds(
    "sklearn",
    """Binarizer MaxAbsScaler MinMaxScaler OrdinalEncoder PowerTransformer QuantileTransformer
    RobustScaler StandardScaler""",
)
_ROW_BY_ROW = ONE_TO_ONE | kinds(
    "sklearn",
    """BernoulliNB CategoricalNB ComplementNB GaussianNB MultinomialNB MLPClassifier MLPRegressor
    KNeighborsClassifier KNeighborsRegressor NearestCentroid RadiusNeighborsClassifier
    RadiusNeighborsRegressor NuSVC NuSVR SVC SVR KernelRidge GaussianProcessClassifier
    GaussianProcessRegressor QuadraticDiscriminantAnalysis PLSRegression IsotonicRegression
    DummyRegressor KMeans MiniBatchKMeans FactorAnalysis FastICA IncrementalPCA KernelPCA PCA
    TruncatedSVD GaussianRandomProjection SparseRandomProjection Nystroem RBFSampler
    KBinsDiscretizer MissingIndicator Normalizer OneHotEncoder PolynomialFeatures SimpleImputer
    SplineTransformer TargetEncoder CountVectorizer HashingVectorizer TfidfTransformer
    TfidfVectorizer _CalibratedClassifier _ConstantPredictor""",
)
# Meta-estimators that add nothing across rows, and the attributes that hold their members.
_MEMBERS = {
    kind: attributes.split()
    for family, attributes in {
        SEARCHES: "best_estimator_",
        bare.WRAPPERS: "booster",
        kinds("sklearn", "Pipeline"): "steps",
        kinds("sklearn", "ColumnTransformer"): "transformers_",
        kinds("sklearn", "FeatureUnion"): "transformer_list",
        kinds("sklearn", "FrozenEstimator _CalibratedClassifier"): "estimator",
        kinds("sklearn", "CalibratedClassifierCV"): "calibrated_classifiers_",
        kinds("sklearn", "TransformedTargetRegressor"): "regressor_ transformer_",
        kinds("sklearn", "StackingClassifier StackingRegressor"): "estimators_ final_estimator_",
        kinds("sklearn", "GradientBoostingClassifier GradientBoostingRegressor"): "init_",
        kinds(
            "sklearn",
            "FixedThresholdClassifier RANSACRegressor RFE RFECV TunedThresholdClassifierCV",
        ): "estimator_",
        kinds(
            "sklearn",
            """AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor
            ClassifierChain MultiOutputClassifier MultiOutputRegressor OneVsOneClassifier
            OneVsRestClassifier OutputCodeClassifier RegressorChain VotingClassifier
            VotingRegressor""",
        ): "estimators_",
    }.items()
    for kind in family
}


def treats_rows_independently(model: Any) -> bool:
    """True only if the model and all that it holds are known to, as their libraries wrote them."""
    return all(_is_row_by_row(part) for part in nested(model))


def nested(model: Any) -> Iterator[Any]:
    """The model, and the estimators that it calls, at any depth."""
    yield model
    for attribute in _MEMBERS.get(kind_of(model), ()):
        held = getattr(model, attribute, NotImplemented)
        for member in held if isinstance(held, list | tuple) else [held]:
            member = member[1] if isinstance(member, tuple) else member
            if member is not None and not isinstance(member, str):  # such as "passthrough"
                yield from nested(member)


def is_elementwise(step: Any) -> bool:
    """Whether a FunctionTransformer maps each cell on its own."""
    return all(
        function is None or (isinstance(function, np.ufunc) and function.nin == function.nout == 1)
        for function in (step.func, step.inverse_func)
    )


def _is_row_by_row(model: Any) -> bool:
    kind = kind_of(model)
    if isinstance(model, SelectorMixin) and kind not in _MEMBERS:
        return not replaced_method(model, SelectorMixin)
    if replaced_method(model):
        return False
    if kind == "sklearn.FunctionTransformer":
        return is_elementwise(model)
    if kind == "sklearn.DummyClassifier":
        return model.strategy not in ("stratified", "uniform")
    if kind in _MEMBERS or kind in _ROW_BY_ROW or kind in bare.LIBRARIES:
        return True
    trees = distinct(getattr(model, "estimators_", ()))
    return kind in READERS and all(map(_is_row_by_row, trees))
