"""Turns a table of experiments into trials. The sampler picks the columns that it knows."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from optuna_janus.sources.files import MAX_ROWS

MAX_CHOICES = 100  # a longer list, such as run ids, is not repeated in every trial
_CONSTRAINT = "system_attrs_constraints:"
_VECTOR = re.compile(r"(?i)user_attrs[_.](residuals(:loss)?|component_losses)")
_PREFIX = re.compile(r"(?i)^(params[_.]|config[/.])")
_OF_SKLEARN = re.compile(r"(?i)(mean|rank)_(fit|test)_|params$")
_GAP = re.compile(r"(?i)|na|#?n/a|nan|nat|<na>|null|-")
_NUMBER = re.compile(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)")
_COMMAS = re.compile(r"(?i)-?\d[\d.]*,\d[\d.,]*(e[-+]?\d+)?|-?\d+\.\d+")
_ENDED = "completed?|finished|terminated|done|ok|success|fail(ed)?|pruned|crashed|killed|error"
_UNFINISHED = "fail(ed)?|pruned|crashed|killed|error|cancell?ed|running|waiting|pending|scheduled"
_SUMMARY = re.compile(r"(?i)((grand )?total|sum|mean|average|median|min|max):?")


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float)


def _list(cell: Any) -> Any:
    """A vector or its declaration, which an export spells as Python does."""
    try:
        return json.loads(re.sub("nan|None", "NaN", str(cell).replace("'", '"')))
    except ValueError:  # cut short by a spreadsheet, say: the sampler then uses the value alone
        return cell


def _read_cell(cell: Any, decimal: str, thousands: str) -> Any:
    """A number, a truth value or text; NaN for a gap."""
    text = plain = str(getattr(cell, "name", cell)).strip()
    if isinstance(cell, str) and (thousands or decimal == "." or "." not in text):
        plain = text.replace(thousands or "", "").replace(decimal, ".")
    elif isinstance(cell, str):  # beside decimal commas, 1.234 may be a thousand times more
        return text
    if _NUMBER.fullmatch(plain):
        return int(x) if (x := float(plain)).is_integer() and abs(x) < 2**53 else x
    words = {"true": True, "false": False, "none": None}
    return math.nan if cell is None or _GAP.fullmatch(text) else words.get(text.lower(), text)


class Table:
    """``columns`` hold the filled cells by row number, without empty rows and repeated headers."""

    def __init__(self, frame: Any, decimal: str, thousands: str) -> None:
        if any(isinstance(label, str) for label in frame.index):  # such as "mean"
            frame = frame.reset_index(names="", allow_duplicates=True)
        if len(frame) > MAX_ROWS:
            raise ValueError(f"A source may have at most {MAX_ROWS:,} rows.")
        levels = [h if isinstance(h, tuple) else (h,) for h in frame.columns]
        names = [re.sub("_?Unnamed: .*", "", "_".join(map(str, h))).strip("_ ") for h in levels]
        self.columns: list[tuple[str, dict[int, Any]]] = []
        for name, (_, cells) in zip(names, frame.items(), strict=True):
            read = enumerate((_read_cell(cell, decimal, thousands) for cell in cells), 1)
            self.columns.append((name, {row: cell for row, cell in read if cell == cell}))

    def find(self, name: str, argument: str) -> str:
        headers = [h for h, _ in self.columns]
        found = [h for h in headers if h == name] or [
            h for h in headers if name.strip().lower() in (h.lower(), self._bare(h).lower())
        ]
        if len(found) != 1 or f"{found[0]}.1" in headers:  # how pandas renames a repeat
            raise ValueError(
                f"The table needs exactly one column {name!r}; its header reads {headers[:30]}. "
                f"Name the columns with {argument}=, or pass sep=, skiprows= or sheet_name=."
            )
        return found[0]

    def _bare(self, header: str) -> str:
        """Without the prefix of Optuna, MLflow, Ray Tune or scikit-learn."""
        of_sklearn = any(_OF_SKLEARN.match(h) for h, _ in self.columns)
        return re.sub("(?i)^param_", "", header) if of_sklearn else _PREFIX.sub("", header)

    def _numbers(self, header: str, rows: Sequence[int]) -> dict[int, Any]:
        cells = dict(self.columns)[header]
        for row in rows:
            if cells.get(row) is not None and not _is_number(cells[row]):
                raise ValueError(
                    f"Column {header!r} has {cells[row]!r} in data row {row}, which is no number. "
                    "Correct it, pass decimal=',' or thousands=, or use categorical= or params=."
                )
        return {row: cells[row] for row in rows if cells.get(row) is not None}

    def _finished_rows(self, result: str, kept: set[str]) -> tuple[list[int], list[str]]:
        """And the columns of run states; one of other words, such as "solid", is none."""
        rows, states = {r for r, c in dict(self.columns)[result].items() if c != result}, []
        for header, cells in self.columns:
            words = {row: str(cell).lower() for row, cell in cells.items()}
            is_state = header.lower() in ("state", "status") and header not in kept
            if is_state and any(re.fullmatch(_ENDED, word) for word in words.values()):
                states.append(header)
                rows -= {row for row, word in words.items() if re.fullmatch(_UNFINISHED, word)}
        last = next((c[max(rows)] for _, c in self.columns if rows and max(rows) in c), "")
        others = [cell for h, c in self.columns if h not in kept for cell in c.values()]
        if _SUMMARY.fullmatch(str(last)) and others.count(last) == 1:
            raise ValueError(f"{last!r} begins a summary row? Pass skipfooter= or categorical=.")
        return sorted(rows), states

    def _parameter(self, header: str, rows: list[int], categorical: bool) -> dict[int, Any]:
        """Each row's value and distribution. A range is logarithmic if values crowd its low end."""
        column = dict(self.columns)[self.find(header, "params")]
        cells = {row: column[row] for row in rows if row in column}
        choices = list(dict.fromkeys(cells.values()))
        numeric = sum(_is_number(c) or bool(_COMMAS.fullmatch(str(c))) for c in cells.values())
        exported = self._bare(header) != header and 2 * len(choices) <= len(cells)
        mixed = any(not _is_number(c) and not _COMMAS.fullmatch(str(c)) for c in choices)
        if not categorical and 2 * numeric > len(cells) and not (exported and mixed):
            numbers = list(self._numbers(header, rows).values())
            if len(numbers) == len(cells) and all(map(math.isfinite, numbers)):
                low, high = min(numbers), max(numbers)
                crowded = 2 * median(numbers) < abs(low * high) ** 0.5 + (low + high) / 2
                log = 0 < 10 * low <= high and crowded
                whole = all(isinstance(number, int) for number in numbers)
                span = (IntDistribution if whole else FloatDistribution)(low, high, log=log)
                return {row: (span.to_external_repr(c * 1.0), span) for row, c in cells.items()}
        listed = CategoricalDistribution(choices) if 0 < len(choices) <= MAX_CHOICES else None
        return {row: (c, listed or CategoricalDistribution([c])) for row, c in cells.items()}

    def trials(
        self, values: list[str], params: Mapping[str, str], categorical: Sequence[str]
    ) -> list[optuna.trial.FrozenTrial]:
        headers = [h for h, _ in self.columns if h]
        prefixed = [h for h in headers if self._bare(h) != h]
        if "params" in headers and not prefixed:
            raise ValueError("The parameters' names are in a second row? Pass header=[0, 1].")
        default = [h for h in headers if re.fullmatch(f"(?i)values{'?' * bool(prefixed)}[_.].+", h)]
        outputs = [self.find(name, "values") for name in values or default or ["value"]]
        names = {self.find(header, "params"): name for header, name in params.items()}
        renamed = {name: header for header, name in names.items()}
        choices = {renamed.get(name) or self.find(name, "categorical") for name in categorical}
        rows, states = self._finished_rows(outputs[0], choices | names.keys())
        results = [self._numbers(header, rows) for header in outputs]
        rows = [row for row in rows if all(row in result for result in results)]
        limits = {h: self._numbers(h, rows) for h in headers if h.lower().startswith(_CONSTRAINT)}
        others = [h for h in prefixed or headers if h not in [*outputs, *states, *limits]]
        names = names or {header: self._bare(header) for header in others}
        columns = {name: self._parameter(h, rows, h in choices) for h, name in names.items()}
        kept = {h: cells for h, cells in self.columns if _VECTOR.fullmatch(h)}
        trials = []
        for row in (row for row in rows if any(row in cells for cells in columns.values())):
            own = {name: cells[row] for name, cells in columns.items() if row in cells}
            trial = optuna.create_trial(
                params={name: value for name, (value, _) in own.items()},
                distributions={name: distribution for name, (_, distribution) in own.items()},
                values=[float(result[row]) for result in results],
                user_attrs={h[11:].lower(): _list(c[row]) for h, c in kept.items() if row in c},
            )
            for header in (header for header, levels in limits.items() if row in levels):
                trial.set_constraint(header[len(_CONSTRAINT) :], limits[header][row])
            trials.append(trial)
        if not trials:
            raise ValueError(f"No complete row has a number in {outputs} and a parameter.")
        return trials
