"""Numbers as tables spell them."""

import re
from collections.abc import Iterable
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from worker.errors import UserError

DecimalMark = Literal[".", ","]

# How spreadsheets, databases and people write "no value", in lower case.
MISSING = frozenset(
    {"", "-", "--", "?", "na", "n/a", "nan", "null", "none", "<na>", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_PLAIN = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_ACCOUNTANTS_NEGATIVE = r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$"  # (1.5) or 1.5-
_MINUS_SIGN = "\u2212"
_SPACES = " '\u00a0\u202f\u2019"  # With the Swiss apostrophes.
_ANY_SPELLING = re.compile(
    rf"[-+{_MINUS_SIGN}]?([.,]?\d+([.,]\d+)?\.?(e[-+]?\d+)?|inf|infinity"
    rf"|\d{{1,3}}([.,{_SPACES}]\d{{3}})+([.,]\d+)?)|true|false",
    re.IGNORECASE | re.ASCII,
)
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # Such as 1,234.


def is_number(cell: str) -> bool:
    return _ANY_SPELLING.fullmatch(_unsigned(cell)) is not None


def _unsigned(cell: str) -> str:
    is_negative = cell.endswith((")", "-")) and re.fullmatch(_ACCOUNTANTS_NEGATIVE, cell)
    return cell.strip("()-") if is_negative else cell


def decimal_mark(cells: Iterable[str], separator: str) -> DecimalMark | None:
    """The mark that a sample of cells uses, if any. Refuses to guess what 1,234 means."""
    votes = {".": 0, ",": 0}
    doubtful: dict[str, str] = {}
    for cell in map(_unsigned, filter(is_number, cells)):
        marks = re.findall("[.,]", cell)
        if _EITHER_MARK.fullmatch(cell):
            doubtful[marks[0]] = cell
        elif marks and marks.count(marks[-1]) == 1:
            votes[marks[-1]] += 1
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    if "," not in doubtful:
        return "." if doubtful else None
    if separator == ";" and "." not in doubtful:
        return ","
    raise UserError(
        f"the comma in {doubtful[',']} may mark decimals or thousands. "
        "Say which mark is the decimal one: --decimal , or --decimal ."
    )


def parse_numbers(cells: pa.Array, mark: DecimalMark) -> tuple[pa.Array, pa.Array | None]:
    """Floats, correctly rounded, and a mask of the cells that hold a word instead, if any do."""
    if mark == "," and not pc.any(pc.match_substring(cells, ".")).as_py():
        cells, mark = pc.replace_substring(cells, ",", "."), "."
    if mark == "." and (floats := plain_floats(cells)) is not None:
        return floats, None
    cells = pc.utf8_trim_whitespace(cells)
    # Only the odd cells take the slow way.
    usual = rf"^-?\d+([{mark}]\d+)?$"
    odd = pc.invert(pc.match_substring_regex(cells, usual)).fill_null(False)
    respelled = _respell(cells.filter(odd), mark)
    readable = pc.match_substring_regex(respelled, _PLAIN).fill_null(True)
    cells = cells if mark == "." else pc.replace_substring(cells, ",", ".")
    cells = pc.replace_with_mask(cells, odd, pc.if_else(readable, respelled, None))
    words = pc.replace_with_mask(odd, odd, pc.invert(readable))
    return cells.cast(pa.float64()), words if pc.any(words).as_py() else None


def plain_floats(cells: pa.Array) -> pa.Array | None:
    """None unless every cell is empty or a number as programs write them."""
    try:
        cells[:16].cast(pa.float64())  # A cast that fails is slow, so fail on a few cells.
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _respell(cells: pa.Array, mark: DecimalMark) -> pa.Array:
    cells = pc.ascii_lower(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    cells = pc.replace_substring_regex(cells, _ACCOUNTANTS_NEGATIVE, r"-\1\2")
    grouping = f"[{_SPACES}{',' if mark == '.' else '.'}]"
    grouped = pc.match_substring_regex(
        cells, rf"^[-+{_MINUS_SIGN}]?[1-9]\d{{0,2}}({grouping}\d{{3}})+([{mark}]\d+)?$"
    )
    if pc.any(grouped).as_py():
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, grouping, ""), cells)
    for word, digit in (("true", "1"), ("false", "0")):
        cells = pc.if_else(pc.equal(cells, word), digit, cells)
    if mark == ",":
        # Any point that is left makes the cell a word: 1.5 and 1.500 must not differ in silence.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    return pc.replace_substring(cells, _MINUS_SIGN, "-")
