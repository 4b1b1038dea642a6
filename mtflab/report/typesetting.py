"""PDF and PNG files, through Typst. Text reaches its templates as JSON, so none of it is read as markup."""

import functools
import json
import re
import tempfile
import unicodedata
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import typst

from mtflab.core.errors import InputError
from mtflab.core.text import printable

# The first family that has a character draws it, and else any font that has.
_SCRIPT_FAMILIES = ("Noto Sans Arabic", "Noto Sans Hebrew", "Noto Sans Devanagari", "Noto Sans Thai")
_LATIN_FAMILIES = ("Noto Sans", "Helvetica Neue", "Segoe UI", "Arial", "Liberation Sans", "DejaVu Sans")
_BUILT_IN_FAMILY = "Libertinus Serif"  # Typst carries it, for a computer that has none of those
_FAMILIES = (_LATIN_FAMILIES[0], *_SCRIPT_FAMILIES, *_LATIN_FAMILIES[1:], _BUILT_IN_FAMILY)
_PNG_PPI = 288  # three pixels to each of a chart's own
_NO_GLYPH = re.compile(r'the text `"(.*)"` could not be displayed')
_LAST_RESORT = re.compile(rb"/BaseFont ?/\S*LastResort")  # macOS's font of boxes claims every character
_UNJOINED = re.compile(rb"/BaseFont ?/\S*NewCM")  # Typst's has Devanagari's letters, but no conjuncts
_DEVANAGARI = re.compile("[\u0900-\u097f]")
_FONT_CURE = (
    "Install a font for its script (on Debian, fonts-noto-core and fonts-noto-cjk have nearly all), "
    "or name a folder that holds one as `fonts` in the shop file."
)


class NoFontError(InputError):
    """Some text would be printed as boxes."""


def isolated(text: str) -> str:
    """Users' text, with each line in its own writing direction, which cannot spill into our words."""
    lines = (re.sub("[\u2066-\u2069]", "", line) for line in printable(text).splitlines())
    return "\n".join(f"\u2068{line}\u2069" for line in lines)


def pdf(
    template: str, data: Mapping[str, Any], files: Mapping[str, bytes], fonts: Path | None = None
) -> bytes:
    """As PDF/A, which embeds its fonts and forbids a missing glyph. The template reads `files` by name."""
    try:
        document = _compiled(template, data, files, fonts, format="pdf", pdf_standards=["a-2b"])
    except typst.TypstError as error:
        if missing := _NO_GLYPH.search(error.message):
            raise NoFontError(
                f"No font on this computer has {_described(missing[1])}. {_FONT_CURE}"
            ) from None
        raise InputError(f"The page cannot be set: {error.message.removeprefix('panicked with: ')}") from None
    if _LAST_RESORT.search(document):
        raise NoFontError(f"No font on this computer has all the characters of the names. {_FONT_CURE}")
    if _UNJOINED.search(document) and _DEVANAGARI.search(json.dumps(data, ensure_ascii=False)):
        raise NoFontError(f"No font on this computer can join Devanagari. {_FONT_CURE}")
    return document


def png(template: str, data: Mapping[str, Any], files: Mapping[str, bytes]) -> bytes:
    pdf(template, data, files)  # a PNG would show a box for a missing glyph
    return _compiled(template, data, files, None, format="png", ppi=_PNG_PPI)


def _compiled(
    template: str, data: Mapping[str, Any], files: Mapping[str, bytes], folder: Path | None, **options: Any
) -> bytes:
    source = resources.files("mtflab.report").joinpath("templates", template).read_bytes()
    own = typst.Fonts(False, False, [folder]).families() if folder else []
    inputs = {"data": json.dumps({**data, "fonts": [*own, *_FAMILIES]}, ensure_ascii=False)}
    with tempfile.TemporaryDirectory() as root:  # Typst reads nothing outside it
        for name, content in {template: source, **files}.items():
            Path(root, name).write_bytes(content)
        return typst.compile(Path(root, template), font_paths=_fonts(folder), sys_inputs=inputs, **options)


@functools.cache
def _fonts(folder: Path | None) -> typst.Fonts:
    """Finding the system's fonts takes longer than setting a page."""
    folders = [folder] if folder else []
    fonts = typst.Fonts(include_embedded_fonts=False, font_paths=folders)
    return fonts if set(_LATIN_FAMILIES) & set(fonts.families()) else typst.Fonts(font_paths=folders)


def _described(escaped: str) -> str:
    text = re.sub(r"\\u\{(\w+)\}", lambda found: chr(int(found[1], 16)), escaped)
    return f"the character '{text}' (U+{ord(text[0]):04X}, {unicodedata.name(text[0], 'unnamed').lower()})"
