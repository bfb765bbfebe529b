"""The stored form of a note: a small, versioned JSON object in the trial's system attributes."""

import dataclasses
from typing import Any

from optuna import Study
from optuna.trial import FrozenTrial

from optuna_janus.data.note import NO_NOTE, Basis, Note, Origin
from optuna_janus.study import private

KEY = "janus"
VERSION = 2
SOURCES_VERSION = 1
# The rest of a format 1 note served a search that no longer exists.
_KEPT_FROM_FORMAT_1 = ("origin", "basis", "checksum", "sources", "weights")
_DEFAULTS = {f.name: f.default for f in dataclasses.fields(Note)}
_KINDS: dict[str, type] = {name: type(default) for name, default in _DEFAULTS.items()}
_LARGEST_INTEGER = 2**32


class UnreadableNoteError(ValueError):
    """A note is damaged, or comes from a newer release."""


@dataclasses.dataclass(frozen=True)
class SourceSummary:
    """A source's name, why it was skipped (if so), and the parameters and choices left unused."""

    name: str
    skipped: str
    ignored: list[str]


def write_sources(study: Study, checksum: int, sources: list[SourceSummary]) -> None:
    """Notes refer to a source by its position in the list with their checksum."""
    stored = {"v": SOURCES_VERSION, "sources": [dataclasses.asdict(source) for source in sources]}
    private.set_study_attr(study, f"{KEY}:sources:{checksum}", stored)


def read_sources(study: Study, checksum: int) -> list[SourceSummary]:
    """Empty if the list is missing or unreadable; the sampler writes it again when it resumes."""
    stored = private.study_attrs(study).get(f"{KEY}:sources:{checksum}")
    if not isinstance(stored, dict) or stored.get("v") != SOURCES_VERSION:
        return []
    try:
        return [SourceSummary(**source) for source in stored["sources"]]
    except (KeyError, TypeError):
        return []


def write_note(study: Study, trial: FrozenTrial, note: Note) -> None:
    stored: dict[str, Any] = {"v": VERSION, "trial": trial.number, "origin": note.origin}
    for name, value in vars(note).items():
        if value != _DEFAULTS[name]:
            stored[name] = (
                list(value) if isinstance(value, tuple) else getattr(value, "value", value)
            )
    private.set_trial_attr(study, trial, KEY, stored)


def has_inherited_note(trial: FrozenTrial) -> bool:
    """A retry has that of the trial that it replaces. One that is merely reopened has its own."""
    stored = trial.system_attrs.get(KEY, {"trial": trial.number})
    return not isinstance(stored, dict) or stored.get("trial") != trial.number


def is_check(trial: FrozenTrial) -> bool:
    stored = trial.system_attrs.get(KEY)
    return isinstance(stored, dict) and stored.get("origin") == Origin.CHECK


def _is_legal(value: Any, kind: type) -> bool:
    if kind is int:
        return isinstance(value, int) and 0 <= value < _LARGEST_INTEGER
    if kind is float:
        return isinstance(value, float | int) and 0 <= value < 1e300
    if kind is tuple:
        return isinstance(value, list) and all(_is_legal(item, int) for item in value)
    return isinstance(value, str) and value.isidentifier() if kind is str else value in tuple(Basis)


def read_note(trial: FrozenTrial) -> Note:
    """A retried or added trial carries the note of another, which is disowned."""
    stored = trial.system_attrs.get(KEY)
    if stored is None:
        return NO_NOTE
    version = stored.get("v") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise UnreadableNoteError(
            f"was written by a newer optuna-janus (format {version}; this release reads {VERSION})"
        )
    if version not in (1, VERSION):
        raise UnreadableNoteError("is damaged")
    if stored.get("trial", trial.number) != trial.number:
        return NO_NOTE
    known = _KINDS if version == VERSION else _KEPT_FROM_FORMAT_1
    fields = {name: value for name, value in stored.items() if name in known}
    if "origin" not in fields or not all(_is_legal(v, _KINDS[n]) for n, v in fields.items()):
        raise UnreadableNoteError("is damaged")
    return Note(**{name: _KINDS[name](value) for name, value in fields.items()})
