"""A user's text, made fit to draw."""

import textwrap
from collections.abc import Iterable
from functools import cache

from matplotlib import font_manager

_MAIN_FONT = "DejaVu Sans"
_OTHER_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
)
_INSTALLED = set(font_manager.fontManager.get_font_names())
FONTS = [_MAIN_FONT, *[font for font in _OTHER_FONTS if font in _INSTALLED][:1]]


def drawable(text: str) -> str:
    """The text, with the code point for each character that no font has, such as `<U+4E2D>`."""
    return "".join(c if c == "\n" or _has_glyph(c) else f"<U+{ord(c):04X}>" for c in text)


def wrapped(text: str, inches: float, points: float) -> str:
    """Drawable text, broken into lines of at most about this width at this size."""
    letters = max(int(inches * 72 / (points * 0.55)), 6)
    parts = drawable(text).split("\n")
    return "\n".join(textwrap.fill(part, letters, break_on_hyphens=False) for part in parts)


def width(text: str, points: float) -> float:
    """About how many inches the longest line takes."""
    return max(map(len, drawable(text).split("\n"))) * points * 0.6 / 72


def column_width(labels: Iterable[str], points: float) -> float:
    """The inches that let these labels wrap between words, unless a word is very long."""
    words = (word for label in labels for word in label.split())
    return min(max((width(word, points) for word in words), default=0), 1.3)


def lines(labels: Iterable[str]) -> int:
    """How many the tallest has."""
    return max(label.count("\n") + 1 for label in labels)


@cache
def _has_glyph(character: str) -> bool:
    paths = (font_manager.findfont(family) for family in FONTS)
    return any(font_manager.get_font(path).get_char_index(ord(character)) for path in paths)
