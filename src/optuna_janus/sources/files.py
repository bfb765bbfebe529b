"""Reads a file into a DataFrame of its cells, with one pandas call per format."""

import csv
import json
import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

MAX_BYTES = 500_000_000
MAX_ROWS = 100_000
MAX_TITLE_ROWS = 100
# Any other option may refer to the header, so with one of those pandas must find the header.
_GRID_OPTIONS = {"sep", "delimiter", "encoding", "skiprows", "skipfooter", "comment", "sheet_name"}


def _header_row(rows: list[list[Any]], values: list[str]) -> int:
    """The fullest row that names a result, before numbers begin to follow such a row."""
    pattern = "|".join(re.escape(name.strip()) for name in values) or r"values?([_.].+)?"
    sizes: dict[int, int] = {}
    for i, row in enumerate([t for cell in r if (t := str(cell).strip('" \r\n'))] for r in rows):
        if sizes and any(re.fullmatch(r"-?[\d.,]+", cell) for cell in row):
            break
        sizes |= {i: len(row)} if any(re.fullmatch(pattern, c, re.I) for c in row) else {}
    return max(sizes, key=sizes.__getitem__, default=0)


def _csv(path: Path, values: list[str], options: dict[str, Any]) -> pd.DataFrame:
    options = {"encoding": "utf-8-sig", "engine": "python", "skipinitialspace": True, **options}
    with path.open(encoding=options["encoding"], errors="replace") as file:
        lines = [file.readline() for _ in range(MAX_TITLE_ROWS)]
    header = lines[_header_row([re.split(r"[,;\t|]", line) for line in lines], values)]
    sep = max(",;\t|", key=header.count) if re.search(r"[,;\t|]", header) else None
    options = options if "delimiter" in options else {"sep": sep, **options}
    if options.get("header", 0) is None:  # room for trailing separators and overlong rows
        options.setdefault("names", range(len(re.split(r"[,;\t| ]", header)) + MAX_TITLE_ROWS))
    usual_limit = csv.field_size_limit(MAX_BYTES)  # an exported vector fills one field
    try:
        return pd.read_csv(path, **options)
    finally:
        csv.field_size_limit(usual_limit)


def _below_header(grid: pd.DataFrame, values: list[str]) -> pd.DataFrame:
    """An empty cell is "". NaN is an error cell, or lies beyond the end of its row."""
    start = _header_row(grid[:MAX_TITLE_ROWS].fillna("").to_numpy().tolist(), values)
    header, body = grid.iloc[start].fillna(""), grid[start + 1 :]
    filled = body.fillna("") != ""
    beyond = (filled & grid.iloc[start].isna()).any(axis=1)
    if (odd := beyond | (filled.any(axis=1) & (body.isna() & (header != "")).any(axis=1))).any():
        raise ValueError(f"data row {odd.argmax() + 1} has more or fewer cells than the header")
    return body.set_axis(header, axis=1).loc[:, filled.any().to_numpy() | (header != "").to_numpy()]


def read_table(path: Path, values: list[str], options: dict[str, Any]) -> pd.DataFrame:
    suffix, size = path.suffix.lower(), path.stat().st_size
    as_grid = options.keys() <= _GRID_OPTIONS
    cells: dict[str, Any] = {"dtype": object, "keep_default_na": False, **options}
    cells |= {"header": None} if as_grid else {}
    if "skipfooter" not in options:  # pandas refuses the two together
        cells.setdefault("nrows", MAX_ROWS + MAX_TITLE_ROWS + 1)
    try:
        if suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
        if suffix == ".json":
            table = pd.json_normalize(json.loads(path.read_text("utf-8-sig")))
            listed = table.pop("values").apply(pd.Series) if "values" in table else table[[]]
            return table.join(listed.add_prefix("values_"))
        table = pd.read_excel(path, **cells) if suffix == ".xlsx" else _csv(path, values, cells)
        if "index_col" not in options and not isinstance(table.index, pd.RangeIndex):
            raise ValueError("its rows have more cells than the header")  # pandas took an index
        return _below_header(table, values) if as_grid else table
    except UnicodeError as error:
        raise ValueError(f"{path.name} is not UTF-8. Pass encoding=, such as 'cp1252'.") from error
    except (ValueError, LookupError, NotImplementedError, csv.Error, zipfile.BadZipFile) as error:
        raise ValueError(f"{path.name} is not a table that can be read: {error}") from error
