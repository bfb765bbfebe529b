"""The interface between a way of proposing trials and the search that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array
from optuna_janus.data.note import Note
from optuna_janus.data.pending import Pending


@dataclass(frozen=True)
class Context:
    """What a proposer knows besides the finished trials.

    Attributes:
        number: Of the trial to propose.
        rng: That trial's own random stream.
        pending: The running trials.
        fixed: Coordinates that the user has enqueued; NaN for the free ones.
        turn: The schedule's. It stays the same while one proposer keeps it.
        is_new_turn: Whether this trial would begin it.
    """

    number: int
    rng: np.random.Generator
    pending: Pending
    fixed: Array
    turn: int = 1
    is_new_turn: bool = True

    @classmethod
    def serial(cls, archive: Archive, rng: np.random.Generator) -> "Context":
        """For the next trial of one worker, with nothing enqueued."""
        dimension = archive.cube.dimension
        return cls(len(archive), rng, Pending.none(dimension), np.full(dimension, np.nan))


@dataclass(frozen=True)
class Candidate:
    """A point of the cube. Admission fills in its NaN coordinates, and rounds it.

    Attributes:
        bold: Nearby failures do not veto it, because its proposer allows for them.
        may_repeat: It is meant to repeat a trial.
    """

    point: Array
    note: Note
    bold: bool = False
    may_repeat: bool = False


class Proposer(ABC):
    """State changes in ``observe`` only, so replaying the rows restores it.

    Attributes:
        origins: Those that its notes carry.
    """

    origins: tuple[str, ...] = ()

    def __init__(self, archive: Archive) -> None:
        self.archive = archive

    def observe(self, row: int) -> None:  # noqa: B027 (most proposers need only the archive)
        """Take in the next finished trial, whoever proposed it and however it ended."""

    @abstractmethod
    def propose(self, context: Context) -> Iterable[Candidate]:
        """Candidates, best first, which are drawn only until one is admitted. None is a pass."""

    def share(self, count: int) -> float:
        """Its claim on the trials after ``count`` rows, before recent gains; 0 to sit out."""
        return 1.0

    def is_urgent(self) -> bool:
        """Whether it wants the next turn, whatever its share."""
        return False

    def keeps_turn(self, count: int) -> bool:
        """Whether it is asked again after ``count`` rows, until it has nothing to propose."""
        return False

    def owns(self, note: Note) -> bool:
        return note.turn > 0 and note.origin in self.origins
