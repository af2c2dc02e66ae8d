"""Users' text in a figure: wrapped to fit, in fonts that have its letters, and never parsed."""

import re
import textwrap
from collections.abc import Iterable
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams

from featimp.results.view import text_width, visible


class _Wrapper(textwrap.TextWrapper):
    wordsep_re = re.compile(r"(\s+|(?<=\w[_/-]))")  # names are often words_joined_like_this


def wrap(text: str, width: int) -> str:
    """Break into lines of about `width` Latin letters, dropping only the spaces at breaks."""
    shown = visible(text)
    if text_width(shown) <= width:
        return shown
    return _Wrapper(max(1, width * len(shown) // text_width(shown))).fill(shown)


def plain_text(texts: Iterable[str]) -> dict[str, Any]:
    """Matplotlib text properties that show these texts as typed."""
    letters = frozenset(ord(letter) for text in texts for letter in visible(text))
    usual = font_manager.findfont(font_manager.FontProperties())
    missing = letters.difference(font_manager.get_font(usual).get_charmap())
    families = [*rcParams["font.family"], *_fallback_families(missing)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _fallback_families(missing: frozenset[int]) -> tuple[str, ...]:
    """Installed families that have the missing letters: Matplotlib doesn't look for any itself."""
    upright = [
        entry
        for entry in font_manager.fontManager.ttflist
        # The Last Resort font has a placeholder for every letter.
        if entry.style == "normal" and entry.weight == 400 and "Last Resort" not in entry.name
    ]
    families = []
    for entry in sorted(upright, key=lambda entry: ("Sans" not in entry.name, entry.name)):
        if not missing:
            break
        try:
            font = font_manager.get_font(entry.fname)
        except (OSError, RuntimeError):  # removed or damaged since Matplotlib listed it
            continue
        if found := {letter for letter in missing if font.get_char_index(letter)}:
            families.append(entry.name)
            missing -= found
    return tuple(families)
