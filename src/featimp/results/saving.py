"""The format of a pickled result, and how older ones are brought up to it."""

from typing import Any

from featimp.errors import FeatureImportanceError

FORMAT = 2


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of today's result, from its state in any format so far."""
    fields = dict(state)
    if (found := fields.pop("format")) > FORMAT:
        raise FeatureImportanceError(
            f"this result was saved in format {found}, and this release of featimp reads "
            f"formats up to {FORMAT}: upgrade featimp to open it"
        )
    if found == 1:  # which left these to be told from the method's name
        method, fields["notes"], fields["raw"] = fields["method"], (), None
        fields["title"] = method.replace("_", " ").capitalize().replace("Oob", "Out-of-bag")
        is_score = method == "single_feature_importance" and fields["scoring"] != "r2"
        fields["zero_is_no_effect"] = not is_score
        fields["needs_confirming"] = method == "mean_decrease_impurity"
    return fields
