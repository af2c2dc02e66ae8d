"""Which models predict each row without regard to the other rows in the call."""

from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

from featimp.readers.families import FAMILIES, family_of, nested
from featimp.readers.identity import BOOSTERS, distinct, kind_of, kinds, replaced_method
from featimp.readers.named_steps import OF_ONE_COLUMN

ONE_TO_ONE = kinds(
    "sklearn",
    """Binarizer MaxAbsScaler MinMaxScaler OrdinalEncoder PowerTransformer QuantileTransformer
    RobustScaler StandardScaler""",
) | {"skrub.SquashingScaler"}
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


def treats_rows_independently(model: Any) -> bool:
    """True only if the model and all that it holds are known to, as their libraries wrote them."""
    return all(_is_row_by_row(part) for part in nested(model))


def is_elementwise(step: Any) -> bool:
    """Whether a FunctionTransformer maps each cell on its own."""
    return all(
        function is None or (isinstance(function, np.ufunc) and function.nin == function.nout == 1)
        for function in (step.func, step.inverse_func)
    )


def _is_row_by_row(model: Any) -> bool:
    kind = kind_of(model)
    if isinstance(model, SelectorMixin) and kind not in FAMILIES:
        return not replaced_method(model, SelectorMixin)
    if replaced_method(model):
        return False
    if kind == "sklearn.FunctionTransformer":
        return is_elementwise(model)
    if kind == "sklearn.DummyClassifier":
        return model.strategy not in ("stratified", "uniform")
    if hasattr(model, "fit_resample") and kind.startswith("imblearn.") and kind not in FAMILIES:
        return True  # a sampler, which does nothing at prediction
    if family_of(model).holds or kind in _ROW_BY_ROW | BOOSTERS | OF_ONE_COLUMN:
        return True
    trees = distinct(getattr(model, "estimators_", ()))
    return kind in FAMILIES and all(map(_is_row_by_row, trees))
