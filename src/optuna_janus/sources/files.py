"""Reads a file into cells. Finding the header and the numbers is left to ``tables``."""

import csv
import json
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

MAX_BYTES = 500_000_000
MAX_ROWS = 100_000
MAX_TITLE_ROWS = 100
_SPARE_COLUMNS = 10  # room for trailing separators
# Any other option may refer to the header, so with one of those pandas must read the header.
_GRID_OPTIONS = {"sep", "delimiter", "encoding", "skiprows", "skipfooter", "comment", "sheet_name"}


def _csv(
    path: Path, marks_header: Callable[[str], bool], options: dict[str, Any], as_grid: bool
) -> pd.DataFrame:
    options = {"encoding": "utf-8-sig", "engine": "python", "skipinitialspace": True, **options}
    with path.open(encoding=options["encoding"], errors="replace") as file:
        lines = [file.readline() for _ in range(MAX_TITLE_ROWS)]
    splits = [(line.split(sep), sep) for line in lines for sep in ",;\t|" if sep in line]
    headers = [(len(row), sep) for row, sep in splits if any(map(marks_header, row))]
    width, sep = max(headers, default=(0, None))
    if "delimiter" not in options:
        options.setdefault("sep", sep)
    if as_grid and width:
        options["names"] = range(width + _SPARE_COLUMNS)
    elif not as_grid and not isinstance(options.get("header"), list):
        options.setdefault("index_col", False)  # or a trailing separator shifts the columns
    usual_limit = csv.field_size_limit(MAX_BYTES)  # an exported vector fills one field
    try:
        with warnings.catch_warnings():  # pandas would cut a long row, and only warn
            warnings.filterwarnings("error", "Length of header")
            return pd.read_csv(path, **options)
    finally:
        csv.field_size_limit(usual_limit)


def _json(path: Path, encoding: str = "utf-8-sig") -> pd.DataFrame:
    records = json.loads(path.read_text(encoding))
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise ValueError("JSON must be a list with one object per trial")
    for row in records:
        if isinstance(row.get("values"), list):
            row["values"] = dict(enumerate(row["values"]))
    return pd.json_normalize(records)


def read_table(
    path: Path, marks_header: Callable[[str], bool], options: dict[str, Any]
) -> tuple[pd.DataFrame, bool]:
    """The cells, and whether None among them means that the row had already ended."""
    suffix, as_grid, size = path.suffix.lower(), set(options) <= _GRID_OPTIONS, path.stat().st_size
    defaults: dict[str, Any] = {"header": None, "dtype": object} if as_grid else {}
    defaults["keep_default_na"] = False
    if "skipfooter" not in options:  # pandas refuses the two together
        defaults["nrows"] = MAX_ROWS + MAX_TITLE_ROWS + 1
    try:
        if suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                size = max(size, sum(member.file_size for member in archive.infolist()))
        if size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        if suffix == ".xlsx":  # pandas gives NaN for an error cell, which must not pass for a gap
            cells = pd.read_excel(path, engine="openpyxl", **defaults | options)
            return cells.where(cells.notna(), "" if "na_values" in options else "#ERROR!"), False
        if suffix == ".json":
            return _json(path, **options), False
        return _csv(path, marks_header, defaults | options, as_grid), as_grid
    except UnicodeError as error:
        advice = "Save it as CSV or .xlsx, or pass encoding=, such as 'cp1252' or 'utf-16'"
        raise ValueError(f"{path.name} is not UTF-8 text. {advice}.") from error
    except (ValueError, KeyError, SyntaxError, Warning, csv.Error, zipfile.BadZipFile) as error:
        raise ValueError(f"{path.name} is not a table that can be read: {error}") from error
