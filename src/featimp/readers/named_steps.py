"""Steps of category_encoders, feature-engine and skrub, whose outputs are traced by name.

Each class here is known, from its source, to transform a row without regard to the others.
"""

from collections.abc import Mapping
from typing import Any

from featimp.models.parts import Unreadable
from featimp.readers.identity import kind_of, kinds

BY_COLUMN = (
    kinds(
        "category_encoders",
        """BackwardDifferenceEncoder BaseNEncoder BinaryEncoder CatBoostEncoder CountEncoder
        CountTargetEncoder GLMMEncoder GrayEncoder HelmertEncoder JamesSteinEncoder
        LeaveOneOutEncoder MEstimateEncoder MultiHotEncoder OneHotEncoder OrdinalEncoder
        PolynomialEncoder QuantileEncoder RankHotEncoder SumEncoder SummaryEncoder TargetEncoder
        WOEEncoder""",
    )
    | kinds(
        "feature_engine",
        """AddMissingIndicator ArbitraryDiscretiser ArbitraryNumberImputer ArbitraryOutlierCapper
        ArcsinTransformer ArcSinhTransformer BoxCoxTransformer CategoricalImputer
        CountFrequencyEncoder CyclicalFeatures DatetimeFeatures DecisionTreeDiscretiser
        DecisionTreeEncoder DropConstantFeatures DropCorrelatedFeatures DropDuplicateFeatures
        DropFeatures DropHighPSIFeatures EndTailImputer EqualFrequencyDiscretiser
        EqualWidthDiscretiser GeometricWidthDiscretiser LogCpTransformer LogTransformer MRMR
        MatchCategories MeanEncoder MeanMedianImputer MeanNormalizationScaler OneHotEncoder
        OrdinalEncoder PowerTransformer ProbeFeatureSelection RareLabelEncoder ReciprocalTransformer
        RecursiveFeatureAddition RecursiveFeatureElimination SelectByInformationValue
        SelectByShuffling SelectBySingleFeaturePerformance SelectByTargetMeanPerformance
        SmartCorrelatedSelection StringSimilarityEncoder Winsorizer WoEEncoder
        YeoJohnsonTransformer""",
    )
    | kinds("skrub", "DropCols SelectCols")
)
# These add columns that are each made of several.
COMBINING = kinds("feature_engine", "DatetimeSubtraction MathFeatures RelativeFeatures")
# These give each column its own transformers.
DISPATCHING = kinds("skrub", "ApplyToCols Cleaner TableVectorizer")
OF_ONE_COLUMN = kinds(
    "skrub",
    """CleanCategories CleanNullStrings DatetimeEncoder Drop DropUninformative DurationToFloat
    MinHashEncoder PassThrough SimilarityEncoder SquashingScaler StringEncoder ToCategorical
    ToDatetime ToFloat ToStr""",
)


def input_names(step: Any) -> list[Any]:
    for attribute in ("feature_names_in_", "all_inputs_", "all_processing_steps_"):
        if hasattr(step, attribute):
            return list(getattr(step, attribute))
    raise Unreadable(f"the step {type(step).__name__} doesn't name its columns")


def output_owners(step: Any) -> list[Any]:
    """The name of the input behind each output."""
    inputs, outputs = input_names(step), list(step.get_feature_names_out())
    if kind_of(step) in COMBINING:
        return [name if name in inputs else mixed_inputs(step)[0] for name in outputs]
    owners = dict(getattr(step, "output_to_input_", {}))
    for entry in step.mapping if isinstance(getattr(step, "mapping", None), list) else ():
        owners |= dict.fromkeys(getattr(entry.get("mapping"), "columns", ()), entry["col"])
    changed = getattr(step, "cols", None) if "category_" in kind_of(step) else None
    changed = changed or getattr(step, "variables_", None) or inputs
    for name in outputs:
        # A derived column's name begins with its input's. Of several such, the longest fits.
        fitting = [each for each in changed if str(name).startswith(f"{each}_")]
        if name not in owners:
            owners[name] = name if name in inputs else max(fitting, key=lambda each: len(str(each)))
    return [owners[name] for name in outputs]


def mixed_inputs(step: Any) -> list[Any]:
    """The names of the inputs that it combines with others."""
    if kind_of(step) in COMBINING:
        given = getattr(step, "variables_", step.variables), getattr(step, "reference", None) or []
        return [name for names in given for name in (names if isinstance(names, list) else [names])]
    return [name for names in getattr(step, "composite_cols", None) or () for name in names]


def transformers_by_input(step: Any) -> dict[Any, list[Any]]:
    """For a step that dispatches: all that each column goes through."""
    if hasattr(step, "all_processing_steps_"):
        return {
            name: [each for stage in stages for each in _members(stage)]
            for name, stages in step.all_processing_steps_.items()
        }
    if not hasattr(step, "transformers_"):
        raise Unreadable(f"the step {type(step).__name__} gives several columns to one transformer")
    return {name: [transformer] for name, transformer in step.transformers_.items()}


def _members(stage: Any) -> list[Any]:
    return list(stage.values()) if isinstance(stage, Mapping) else [stage]
