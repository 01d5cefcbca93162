"""Numbers as tools and spreadsheets spell them: `41404.8`, `41,404.8`, `41.404,8`, `41 404,8`."""

import re
from collections.abc import Iterable
from decimal import Decimal

MISSING = ("", "None", "none", "null", "NULL", "n/a", "N/A", "NA", "#N/A", "nan", "NaN", "-nan", "-")
# One separator before three digits may be either a decimal mark or a thousands separator.
AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"

_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\u2019\xa0\u202f"


def _spelling(mark: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+"
    digits = rf"(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[-+]?(?:{digits})(?:[eE][-+]?\d{{1,3}})?", re.ASCII)


_SPELLINGS = {mark: _spelling(mark) for mark in ".,"}
_TO_PLAIN = {mark: str.maketrans(mark, ".", _OTHER_MARK[mark] + _SPACERS) for mark in ".,"}


def _possible_marks(text: str) -> list[str]:
    return [mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text)]


def is_number(text: str) -> bool:
    return bool(_possible_marks(text))


def marks_shown(texts: Iterable[str]) -> set[str]:
    """The decimal marks of those texts that can be read in only one way."""
    return {marks[0] for marks in map(_possible_marks, texts) if len(marks) == 1}


def parse_number(text: str, mark: str | None, *, exact: bool) -> Decimal:
    """The value, or a `ValueError` that says what is wrong with it.

    `mark` is the table's decimal mark, if known. An `exact` number must have all its digits.
    """
    marks = _possible_marks(text)
    if not marks:
        raise ValueError("which is not a number")
    if re.match(AMBIGUOUS, text):
        if mark is None:
            raise ValueError("which may have decimals or thousands: save it without thousands separators")
        marks = [mark]
    value = Decimal(text.translate(_TO_PLAIN[marks[0]]))
    if exact and int(value.as_tuple().exponent) > 0:
        raise ValueError("whose last digits are lost, as when a spreadsheet saves it: use the original file")
    if abs(value) >= (2**63 - 1 if exact else 1e308):
        raise ValueError("which is too large")
    return value
