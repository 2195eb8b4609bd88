"""Normalising and comparing the text that users type."""

import re
import unicodedata

# Unicode's Default_Ignorable_Code_Point ranges, and the blank Braille pattern.
_INVISIBLE = (
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800"
    "\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a"
    "\U000e0000-\U000e0fff]"
)
_APOSTROPHES = "[`\xb4\u02b9\u02bb\u02bc\u2018\u2019\u201b\u2032\uff07]"
_QUOTES = "[\u201c-\u201f]"
_HYPHENS = "[\u2010-\u2015\u2212]"


def normalise_text(text: str) -> str:
    """Return `text` as it is stored: in NFC, without surrounding whitespace."""
    return unicodedata.normalize("NFC", text).strip()


def fold_text(text: str) -> str:
    """Return `text` normalised, case-folded and valid as UTF-8."""
    return normalise_text(text).casefold().encode(errors="replace").decode()


def fold_name(name: str) -> str:
    """Return a key that is equal for names that a reader cannot tell apart. It is stored in rosters."""
    if name.isascii():
        return " ".join(name.replace("`", "'").lower().split())
    for pattern, replacement in [(_INVISIBLE, ""), (_APOSTROPHES, "'"), (_QUOTES, '"'), (_HYPHENS, "-")]:
        name = re.sub(pattern, replacement, name)
    return " ".join(fold_text(unicodedata.normalize("NFKC", name)).split())
