"""A CSV of texts or features, as spreadsheets save it in any country."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from registry.contract.examples import Example, Row
from registry.errors import Rejected
from registry.test_sets.limits import LABEL_NAMES, MAX_EXAMPLES, TEXT_NAMES, check_size

_DELIMITERS = "\t;,|"
_NO_DELIMITER = "\x1f"
_ROWS_BEFORE_HEADER = 5
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.I | re.A)
_WITH_COMMA = re.compile(r"[+-]?(\d+|\d{1,3}(\.\d{3})+),\d+(e[+-]?\d+)?", re.I | re.A)
_GROUPED = r"[+-]?[1-9]\d{0,2}(%s\d{3})+"

Rows = Iterator[tuple[int, list[str]]]  # Numbered as a spreadsheet shows them.


def read_table(text: str) -> Iterator[Example]:
    delimiter, start, names = _header(text)
    rows = list(islice((row for row in _rows(text, delimiter) if row[0] > start), MAX_EXAMPLES + 1))
    check_size(len(rows), 0)
    label = next((name for wanted in LABEL_NAMES for name in names if name.lower() == wanted), None)
    named = [name for name in names if name and not name.startswith("Unnamed: ")]
    if len(set(named)) < len(named):
        raise Rejected(f"Row {start} names two columns alike.")
    if all(_looks_numeric(name) for name in named) and named != list(map(str, range(len(named)))):
        raise Rejected(f"Row {start} holds numbers. Add a first row that names the columns.")
    commas = _has_decimal_commas(rows, delimiter)
    for number, cells in rows:
        if len(cells) > len(names):
            raise Rejected(
                f"Row {number} has {len(cells)} cells, and row {start} names {len(names)}. Put "
                f"quotes around a cell that holds {delimiter!a}."
            )
        given = dict(zip(names, cells, strict=False))
        row = {name: given.get(name, "") for name in named}
        numbers = {
            name: n for name, cell in row.items() if (n := _number(cell, commas)) is not None
        }
        expected: object = None
        if label:
            expected = numbers.pop(label, row.pop(label) or None)
        yield Example(f"Row {number}", Row(row, numbers), expected)


def _rows(text: str, delimiter: str, *, strict: bool = True) -> Rows:
    """Leaves out empty rows, and the empty cells at the end of a row."""
    number = 0
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=strict)
    try:
        for number, row in enumerate(reader, 1):
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells
    except csv.Error as error:
        raise Rejected(f"Row {number + 1} cannot be read: {error}. Check its quotes.") from None


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the number and cells of the row that names the columns. A title may stand
    above it. That row has a label column, or else is the first that is as wide as the next."""
    starts = {
        delimiter: list(
            islice(_rows(text[: 1 << 17], delimiter, strict=False), _ROWS_BEFORE_HEADER)
        )
        for delimiter in _DELIMITERS
    }
    if not starts[","]:
        raise Rejected("It is empty.")
    found = []
    for delimiter, rows in starts.items():
        for (number, cells), (_, following) in zip(rows, [*rows[1:], (0, [])], strict=True):
            labelled = any(cell.lower() in LABEL_NAMES for cell in cells)
            if len(cells) > 1 and (labelled or len(cells) == len(following)):
                found.append(
                    ((not labelled, number, _DELIMITERS.index(delimiter)), delimiter, cells)
                )
    lone = [row for row in starts[","] if len(row[1]) == 1 and row[1][0].lower() in TEXT_NAMES]
    if not found or (lone and min(found)[0][0]):  # One column, whose texts may hold any delimiter.
        return _NO_DELIMITER, *(lone or starts[","])[0]
    (_, number, _), delimiter, cells = min(found)
    return delimiter, number, cells


def _has_decimal_commas(rows: list[tuple[int, list[str]]], delimiter: str) -> bool:
    filled = [(n, at, cell) for n, cells in rows for at, cell in enumerate(cells) if cell]
    texts = {at for _, at, cell in filled if not _looks_numeric(cell)}
    found = [(n, cell) for n, at, cell in filled if at not in texts and _WITH_COMMA.fullmatch(cell)]
    if found and delimiter != ";" and all(re.fullmatch(_GROUPED % ",", c) for _, c in found):
        number, cell = found[0]
        raise Rejected(
            f"Row {number} has {cell}, whose comma may mark thousands or decimals. Save the "
            "numbers with a decimal point, and no separator of thousands."
        )
    return bool(found)


def _looks_numeric(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell)) or _number(cell, decimal_commas=True) is not None


def _number(cell: str, decimal_commas: bool) -> float | None:
    if decimal_commas and (_WITH_COMMA.fullmatch(cell) or re.fullmatch(_GROUPED % r"\.", cell)):
        cell = cell.replace(".", "").replace(",", ".")
    if not _PLAIN.fullmatch(cell):
        return None
    return int(cell) if re.fullmatch(r"[+-]?\d{1,18}", cell) else float(cell)
