"""Numbers that came as text, as a CSV reader leaves a column with padding or a stray mark."""

import re
from collections.abc import Sequence

from featimp.errors import FeatureImportanceError

MANY_NUMERALS = 33
FEW_WORDS = 3

# Amounts as people write them. A leading zero, as in a postcode, makes a code instead.
_NUMERAL = re.compile(
    r"""\s* [-+]? [$€£]? (?!0\d)
    (\d+ | \d{1,3}([,.]\d{3})+ | (?=\.\d)) ([.,]\d*)? ([eE][-+]?\d+)?
    \s* [%€]? \s*""",
    re.VERBOSE,
)
_TIME = re.compile(r"-?\d+([-:]\d| |$)")  # as a date, a time of day or a duration prints


def spells_numbers(levels: Sequence[str]) -> bool:
    """Whether a text column is one of amounts. Bare digits are how users mark categories."""
    words = []
    for level in levels:
        if not _NUMERAL.fullmatch(level):
            words.append(level.strip())
            if len(words) > FEW_WORDS:
                return False
    if len(levels) - len(words) >= MANY_NUMERALS:
        return not all(map(str.isdigit, levels))
    return not any(words) and any("" != level.strip() != level for level in levels)


def may_spell_numbers(levels: Sequence[str]) -> bool:
    """Whether some choice of the column's rows might be read as numbers or times."""
    return any(_NUMERAL.fullmatch(level) or _TIME.match(level) for level in levels)


def parse_levels(levels: Sequence[str], column: str) -> list[float]:
    """A blank is a gap."""
    numbers = []
    for level in levels:
        try:
            numbers.append(float(level.strip() or "nan"))
        except ValueError:
            raise FeatureImportanceError(
                f"column {column} of X must hold numbers throughout, got the text {level!r} among "
                "them: convert it to numbers, or for levels fit on the category type"
            ) from None
    return numbers
