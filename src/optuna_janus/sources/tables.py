"""Turns a table of experiments into trials."""

import csv
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial

MAX_BYTES = 500_000_000
MAX_ROWS = 100_000
MAX_CHOICES = 100
FEW_VALUES = 20
PARAMETER_PREFIX = "params_"
CONSTRAINT_PREFIX = "system_attrs_constraints:"
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "-")
_LOOKS_NUMERIC = re.compile(r"[-+−(]?[$€£]?\s?\d[\d.,'\s]*(e[-+]?\d+)?\s?[%$€£)]?")
_LAYOUT_ADVICE = (
    "If a title stands above the header, pass skiprows= with its number of lines; if the "
    "separator was misread, pass sep=."
)


def read_table(path: Path, options: Mapping[str, Any]) -> pd.DataFrame:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is larger than the limit of {MAX_BYTES // 10**6} MB.")
    defaults = {
        "sep": None, "engine": "python", "encoding": "utf-8-sig", "skipinitialspace": True,
        "keep_default_na": False, "na_values": [""], "nrows": MAX_ROWS + 1,
    }  # fmt: skip
    usual_limit = csv.field_size_limit(MAX_BYTES)  # an exported vector fills one field
    try:
        return pd.read_csv(path, **{**defaults, **options})
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not UTF-8 text. Pass encoding=, such as 'cp1252' or 'utf-16'."
        ) from error
    except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise ValueError(f"{path.name} is not a table: {error}. {_LAYOUT_ADVICE}") from error
    finally:
        csv.field_size_limit(usual_limit)


def _key(header: object) -> str:
    return str(header).strip().casefold()


def _column(table: pd.DataFrame, name: str, argument: str) -> Any:
    matches = [h for h in table.columns if h == name] or [
        h for h in table.columns if _key(h) == _key(name)
    ]
    if len(matches) != 1 or f"{matches[0]}.1" in table.columns:  # how pandas renames a repeat
        raise ValueError(
            f"The table needs exactly one column {name!r}; its header reads "
            f"{list(map(str, table.columns))[:30]}. Name the columns with {argument}=. "
            f"{_LAYOUT_ADVICE}"
        )
    return matches[0]


def _value_columns(table: pd.DataFrame, values: Sequence[str] | None) -> list[Any]:
    if values is None:
        values = [str(h) for h in table.columns if re.fullmatch(r"value|values?_.+", _key(h))]
    return [_column(table, name, "values") for name in values or ["value"]]


def _parameter_columns(
    table: pd.DataFrame, params: Mapping[str, str] | None, taken: list[Any]
) -> dict[Any, str]:
    if params is None:
        headers = [str(h) for h in table.columns if h not in taken and table[h].notna().any()]
        exported = [h for h in headers if _key(h).startswith(PARAMETER_PREFIX)]
        params = {h: h.strip()[len(PARAMETER_PREFIX) :] for h in exported} or {
            h: h.strip() for h in headers if not _key(h).startswith("unnamed:")
        }
    if not params:
        raise ValueError(f"The table has no parameter column. {_LAYOUT_ADVICE}")
    return {_column(table, header, "params"): name for header, name in params.items()}


def _numbers(column: pd.Series, required: bool) -> pd.Series | None:
    """The column as floats; None if it holds words. A mix of the two is an error."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return column.astype(float)
    text = column.dropna().astype(str).str.strip().str.casefold()
    text = text[~text.isin(_MISSING)]
    numbers = pd.to_numeric(text, errors="coerce")
    if numbers.notna().all() and (len(text) or required):
        return numbers.reindex(column.index).astype(float)
    if not required and 2 * text.str.fullmatch(_LOOKS_NUMERIC).sum() <= len(text):
        return None
    row = numbers.isna().idxmax()
    advice = "Correct the cell"
    if "," in text[row]:
        advice = "For decimal commas pass decimal=','; for thousands separators, thousands="
    if not required:
        advice += "; if these are choices, list the column in categorical="
    raise ValueError(
        f"Column {column.name!r} has {column[row]!r} in data row {row + 1}, which is not a "
        f"number. {advice}."
    )


def _range_of(numbers: pd.Series) -> BaseDistribution:
    """The range of the values; logarithmic if they crowd at its low end."""
    low, high, middle = numbers.min(), numbers.max(), numbers.median()
    log = bool(0 < 10 * low <= high and middle < ((low * high) ** 0.5 + (low + high) / 2) / 2)
    if (numbers % 1 == 0).all() and max(-low, high) < 2**53:
        return IntDistribution(int(low), int(high), log=log)
    return FloatDistribution(low, high, log=log)


def _has_few_values(column: pd.Series) -> bool:
    return column.nunique() <= min(FEW_VALUES, column.count() / 2)


def _mixes_words_and_numbers(column: pd.Series) -> bool:
    return bool(pd.to_numeric(column.dropna(), errors="coerce").isna().any())


def _gaps_are_a_choice(table: pd.DataFrame, header: str) -> bool:
    """Optuna exports the choice None, like an absent parameter, as an empty cell.

    A parameter is absent when other parameters say so, or before or after some trial.
    """
    gaps = table[header].isna()
    if gaps.is_monotonic_increasing or gaps.is_monotonic_decreasing:
        return False
    switches = [h for h in table.columns if h != header and _has_few_values(table[h])]
    for keys in [[h] for h in switches] + list(itertools.combinations(switches[:20], 2)):
        groups = gaps.groupby([table[h] for h in keys], dropna=False, sort=False)
        if 2 * groups.ngroups <= len(table) and (groups.nunique() == 1).all():
            return False
    return True


def _exported_choices(table: pd.DataFrame, header: str) -> pd.Series | None:
    """An exported column that holds choices although it could pass for numbers, or has None."""
    column = table[header]
    if not _key(header).startswith(PARAMETER_PREFIX) or not _has_few_values(column):
        return None
    if _gaps_are_a_choice(table, header):
        return column.astype(object).where(column.notna(), "None")
    return column if _mixes_words_and_numbers(column) else None


def _parameter(column: pd.Series, categorical: bool) -> tuple[BaseDistribution, dict[Any, Any]]:
    """The distribution, and the value in each row that has one."""
    numbers = None if categorical else _numbers(column, required=False)
    if numbers is not None and np.isfinite(numbers).any():
        numbers = numbers[np.isfinite(numbers)]
        distribution = _range_of(numbers)
        return distribution, {row: distribution.to_external_repr(v) for row, v in numbers.items()}
    cells = {
        row: cell if isinstance(cell, bool | int | float) else str(cell).strip()
        for row, cell in column.dropna().items()
    }
    choices: list[Any] = list(dict.fromkeys(cells.values())) or [None]
    if len(choices) > MAX_CHOICES:
        raise ValueError(
            f"Column {column.name!r} has {len(choices)} different entries, and at most "
            f"{MAX_CHOICES} can be choices. List the parameter columns in params=."
        )
    return CategoricalDistribution(choices), cells


def trials_of(
    table: pd.DataFrame,
    values: Sequence[str] | None,
    params: Mapping[str, str] | None,
    categorical: Sequence[str],
) -> list[FrozenTrial]:
    """One complete trial per row that has all its values and some parameter."""
    if len(table) > MAX_ROWS:
        raise ValueError(f"A source may have at most {MAX_ROWS:,} rows.")
    table = table.reset_index(drop=True)
    table.columns = ["_".join(filter(None, h)) if isinstance(h, tuple) else str(h) for h in table]
    value_columns = _value_columns(table, values)
    if table.empty:
        raise ValueError("No complete row: the table has only its header.")
    states = [h for h in table.columns if _key(h) == "state"]
    names = _parameter_columns(table, params, value_columns + states)
    if states and states[0] not in names:
        state = table[states[0]].map(lambda s: _key(getattr(s, "name", s)))
        table = table[~state.isin(["fail", "failed", "pruned", "running", "waiting"])]
    results = pd.concat([_numbers(table[h], required=True) for h in value_columns], axis=1).dropna()
    table = table.loc[results.index].dropna(how="all", subset=list(names))
    listed = {_key(name) for name in categorical}
    columns = {}
    for header, name in names.items():
        choices = _exported_choices(table[list(names)], header)
        named = bool({_key(header), _key(name)} & listed)
        column = table[header] if choices is None else choices
        columns[name] = _parameter(column, named or choices is not None)
    constraints = {
        header: _numbers(table[header], required=True)
        for header in table.columns
        if _key(header).startswith(CONSTRAINT_PREFIX)
    }
    trials = []
    for row, result in zip(table.index, results.loc[table.index].to_numpy().tolist(), strict=True):
        present = {name: cells[row] for name, (_, cells) in columns.items() if row in cells}
        distributions = {name: columns[name][0] for name in present}
        trial = optuna.create_trial(params=present, distributions=distributions, values=result)
        for header, levels in constraints.items():
            if levels is not None and not np.isnan(levels[row]):
                trial.set_constraint(header.strip()[len(CONSTRAINT_PREFIX) :], levels[row])
        trials.append(trial)
    if not trials:
        raise ValueError(f"No complete row has a number in {value_columns} and a parameter.")
    return trials
