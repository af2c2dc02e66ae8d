"""Users' text in a figure: wrapped to fit, and never parsed."""

import re
import textwrap
from typing import Any

from featimp.results.view import text_width, visible

PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


class _Wrapper(textwrap.TextWrapper):
    wordsep_re = re.compile(r"(\s+|(?<=\w[_/-]))")  # names are often words_joined_like_this


def wrap(text: str, width: int) -> str:
    """Break into lines of about `width` Latin letters, dropping only the spaces at breaks."""
    shown = visible(text)
    if text_width(shown) <= width:
        return shown
    return _Wrapper(max(1, width * len(shown) // text_width(shown))).fill(shown)
