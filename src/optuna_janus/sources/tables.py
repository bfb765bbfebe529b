"""Turns a table of experiments into trials: finds its header, its finished rows and its columns."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
import pandas as pd
from optuna.trial import FrozenTrial

from optuna_janus.sources.columns import Column, numbers_of, parameter_of, read_cell
from optuna_janus.sources.files import MAX_ROWS, MAX_TITLE_ROWS

Rows = dict[int, list[Any]]  # by their number below the header; cell 0 is a DataFrame's index
_CONSTRAINT = "system_attrs_constraints:"
# Each tool's prefix, with a header that tells its export from a table with, say, a param_count.
_EXPORTS = {
    "params_": "number|datetime_start",
    "param_": "params|(mean|rank)_(fit|test)_.+",
    "params.": ".+",
    "config/": ".+",
}
_FINISHED = "completed?|finished|terminated|done|ok|success"
_FAILED = "fail(ed|ure)?|pruned|crashed|killed|error(ed)?|cancell?ed|preempted|aborted"
_UNDER_WAY = "running|waiting|pending|scheduled|paused"
_SUMMARY = re.compile(r"((grand |sub)?total|sum|mean|average|avg|median|std|m(in|ax)(imum)?)[.:]?")


def _text(cell: Any) -> str:
    if not isinstance(cell, str) and pd.isna(cell) is True:
        return ""
    return cell.name if isinstance(cell, optuna.trial.TrialState) else str(cell).strip()


def _keys(cells: Sequence[Any]) -> list[str]:
    return [_text(cell).casefold() for cell in cells]


def marks_header(cell: str, values: Sequence[str]) -> bool:
    key = cell.strip().strip('"').strip().casefold()
    return key in _keys(values) or bool(re.fullmatch(r"params|values?([_.].+)?", key))


def _header_row(grid: list[Any], values: Sequence[str]) -> int | None:
    """The fullest row that names a result, before numbers begin to follow such a row."""
    filled: dict[int, int] = {}
    for i, keys in enumerate(_keys(row[1:]) for row in grid[:MAX_TITLE_ROWS]):
        if filled and any(re.fullmatch(r"-?[\d.,]+(e.+)?", key) for key in keys):
            break
        if any(marks_header(key, values) for key in keys):
            filled[i] = sum(map(bool, keys))
    return max(filled, key=filled.__getitem__, default=None)


def _with_second_level(header: list[str], rows: Rows) -> list[str]:
    """A saved multi-index has "params" in the header, and the names in the row below it."""
    below = dict(zip(_keys(header)[::-1], _keys(rows.get(1, []))[::-1], strict=False))
    wordy = {key for key, cell in below.items() if not re.match(r"[-\d{]", cell)}
    if below.get("params") and "params" in wordy and ("value" in wordy or "values" in below):
        group = ""
        for i, name in enumerate(map(_text, rows.pop(1)[1:]), 1):
            group = header[i] or group  # a workbook merges equal neighbours
            header[i] = f"{group}_{name}" if name else header[i]
    return header


def split_header(
    table: pd.DataFrame, values: Sequence[str], ragged: bool
) -> tuple[list[str], Rows]:
    """The header and the filled rows below it. If ``ragged``, None pads a row that has ended."""
    levels = [h if isinstance(h, tuple) else (h,) for h in table.columns]
    labels = [re.sub("_?Unnamed: .*", "", "_".join(filter(None, map(_text, h)))) for h in levels]
    grid = [["", *labels], *table.itertuples(name=None)]
    if (start := _header_row(grid, values)) is None:  # the error will quote the likeliest row
        start, ragged = int(len(grid) > 1 and labels[:1] == ["0"]), False
    if len(grid) - start - 1 > MAX_ROWS:
        raise ValueError(f"A source may have at most {MAX_ROWS:,} rows.")
    header, repeat, rows = ["", *grid[start][1:]], _keys(grid[start][1:]), {}
    for number, row in enumerate(grid[start + 1 :], 1):
        if not any(keys := _keys(row[1:])) or keys == repeat:
            continue
        pairs = zip(header, row, strict=True)
        if ragged and any(None in pair and any(map(_text, pair)) for pair in pairs):
            raise ValueError(
                f"Data row {number} has more or fewer cells than the header: "
                f"{[cell for cell in row[1:31] if cell is not None]}. Give it one per column, "
                "quote cells with decimal commas, or leave out a footer with skipfooter=."
            )
        rows[number] = list(row)
    return _with_second_level(list(map(_text, header)), rows), rows


def _find(header: list[str], name: str, argument: str, *aliases: Mapping[int, str]) -> int:
    known = [pair for names in (dict(enumerate(header)), *aliases) for pair in names.items()]
    found = {i for i, h in known if h == name}
    found = found or {i for i, h in known if h.casefold() == _text(name).casefold()}
    if len(found) != 1 or f"{name}.1" in header:  # how pandas renames a repeat
        raise ValueError(
            f"The table needs exactly one column {name!r}; its header reads "
            f"{list(filter(None, header))[:30]}. Name the columns with {argument}=, or pass sep=, "
            "skiprows=, encoding= or sheet_name= if that is not the header."
        )
    return found.pop()


def _default_values(header: list[str]) -> list[str]:
    """Optuna writes value_<metric>, which in another table may be a parameter, as value_coef is."""
    exported = any(key.startswith(("params_", "params.")) for key in _keys(header))
    pattern = r"values?[_.].+" if exported else r"values[_.].+"
    named = [h for h in header if re.fullmatch(pattern, h, re.I)]
    return named if named and "value" not in _keys(header) else ["value"]


def _candidates(header: list[str]) -> dict[int, str]:
    """The columns that may be parameters, with their names."""
    for prefix, sign in _EXPORTS.items():
        names = {i: h[len(prefix) :] for i, h in enumerate(header) if h.lower().startswith(prefix)}
        if names and any(re.fullmatch(sign, key) for key in _keys(header)):
            return names
    return {i: re.sub(r"(?i)^(params_|config\.)", "", h) for i, h in enumerate(header) if h}


def _drop_unfinished(header: list[str], rows: Rows, parameters: set[int]) -> list[int]:
    """Returns the columns of run states. One that only says "solid" or "running" is none."""
    states = []
    for i in {i for i, key in enumerate(_keys(header)) if key in ("state", "status")} - parameters:
        words = {number: _text(row[i]).casefold() for number, row in rows.items()}
        if any(re.fullmatch(f"{_FINISHED}|{_FAILED}", word) for word in words.values()):
            states.append(i)
            for number, word in words.items():
                if re.fullmatch(f"{_FAILED}|{_UNDER_WAY}", word):
                    del rows[number]
    return states


def _refuse_summaries(rows: Rows, choices: set[int]) -> None:
    """Words such as "mean" are common choices too, but then they repeat, or begin every row."""
    labels = {}
    for number, row in rows.items():
        i = next(i for i, cell in enumerate(row) if _text(cell) and (i or isinstance(cell, str)))
        if i not in choices and _SUMMARY.fullmatch(word := _text(row[i]).casefold()):
            labels[number] = word
    like_choices = len(labels) == len(rows) or len(set(labels.values())) < len(labels)
    for number, word in labels.items():
        if "total" in word or not like_choices:
            raise ValueError(
                f"Data row {number} begins with {word!r}, like a summary row. Remove it, or pass "
                "skipfooter=; if it is a trial, list that column in categorical=."
            )


def _column(rows: Rows, i: int, decimal: str, thousands: str | None) -> Column:
    """The separators apply to text alone, not to what the format already holds as a number."""
    marks = {True: (decimal, thousands), False: (".", None)}
    filled = {number: row[i] for number, row in rows.items() if _text(row[i])}
    return {n: read_cell(_text(cell), *marks[isinstance(cell, str)]) for n, cell in filled.items()}


def trials_of(
    header: list[str],
    rows: Rows,
    values: Sequence[str],
    params: Mapping[str, str],
    categorical: Sequence[str],
    separators: tuple[str, str | None],
) -> tuple[list[FrozenTrial], dict[str, str]]:
    """One trial per finished row, and for each parameter that was left out, the reason."""
    outputs = [_find(header, name, "values") for name in values or _default_values(header)]
    limits = [i for i, key in enumerate(_keys(header)) if key.startswith(_CONSTRAINT)]
    found = _candidates(header)
    listed = {_find(header, h, "params", found): name for h, name in params.items()}
    choices = {_find(header, name, "categorical", found, listed) for name in categorical}
    states = _drop_unfinished(header, rows, choices | set(listed))
    _refuse_summaries(rows, choices)
    names = listed or {i: name for i, name in found.items() if i not in outputs + limits + states}
    cells = {i: _column(rows, i, *separators) for i in [*outputs, *limits, *names]}
    results = [numbers_of(header[i], cells[i]) for i in outputs]
    complete = [row for row in rows if all(row in result for result in results)]
    whole = all(isinstance(value, int) for result in results for value in result.values())
    columns, unreadable = {}, {}
    for i, name in names.items():
        try:
            if list(names.values()).count(name) > 1 or f"{header[i]}.1" in header:
                raise ValueError(f"The table has several columns for the parameter {name!r}.")
            column = {row: cells[i][row] for row in complete if row in cells[i]}
            exported = found.get(i) != header[i]
            columns[name] = parameter_of(header[i], column, i in choices, exported)
        except ValueError as error:
            # With whole results, only the parameters can show that the table has decimal commas.
            commas = whole and any(re.fullmatch(r"-?0,\d\d+", str(c)) for c in cells[i].values())
            if listed or i in choices or commas:
                raise
            unreadable[name] = str(error)
    constraints = {header[i][len(_CONSTRAINT) :]: numbers_of(header[i], cells[i]) for i in limits}
    trials = [t for row in complete if (t := _trial(row, columns, results, constraints)).params]
    if not trials:
        reasons = " ".join(unreadable.values())
        raise ValueError(f"No complete row has a result and a parameter. {reasons}".strip())
    return trials, unreadable


def _trial(
    row: int, columns: dict[str, Any], results: list[Column], constraints: dict[str, Column]
) -> FrozenTrial:
    params = {name: cells[row] for name, (_, cells) in columns.items() if row in cells}
    distributions = {name: columns[name][0] for name in params}
    values = [float(result[row]) for result in results]
    trial = optuna.create_trial(params=params, distributions=distributions, values=values)
    for name, levels in constraints.items():
        if row in levels:
            trial.set_constraint(name, levels[row])
    return trial
