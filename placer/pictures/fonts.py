"""Installed fonts for the characters that matplotlib's own lacks, such as Chinese ones."""

from contextlib import suppress
from functools import lru_cache

from matplotlib import font_manager


@lru_cache(maxsize=16)
def fallbacks(characters: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    """The families to add to the usual one, and the characters that none of them has."""
    lacking = _lacking(font_manager.findfont(font_manager.FontProperties()), characters)
    families = []
    # Last Resort has a placeholder for every character.
    names = {each.name for each in font_manager.fontManager.ttflist if each.weight == 400}
    for name in sorted(
        name for name in names if not name.replace(" ", "").lstrip(".").startswith("LastResort")
    ):
        if not lacking:
            break
        with suppress(OSError, RuntimeError, ValueError):  # a font that is damaged, or has gone
            file = font_manager.findfont(
                font_manager.FontProperties(family=[name]), fallback_to_default=False
            )
            if (left := _lacking(file, lacking)) != lacking:
                families.append(name)
                lacking = left
    return tuple(families), lacking


def _lacking(file: str, characters: frozenset[str]) -> frozenset[str]:
    font = font_manager.get_font(file)
    return frozenset(each for each in characters if not (each.isspace() or font.get_char_index(ord(each))))
