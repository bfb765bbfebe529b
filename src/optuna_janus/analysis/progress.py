"""Which trials were progress, and what each source weighed at the time."""

import numpy as np
from optuna import Study

from optuna_janus.data.archive import Archive
from optuna_janus.data.arrays import Array
from optuna_janus.data.front import Front
from optuna_janus.study.history import History
from optuna_janus.study.notes import SourceSummary, read_sources


def follow_front(archive: Archive) -> tuple[Front, Array]:
    """The final front, and whether each row joined the front of its time.

    With one objective, the front is the best trial. Trials outside the present ranges do not count.
    """
    front = Front(archive.values.shape[1])
    joined = [
        archive.inside[row] and front.add(row, archive.values[row], archive.violation[row])
        for row in range(len(archive))
    ]
    return front, np.array(joined, bool)


def source_weights(study: Study, history: History) -> tuple[list[SourceSummary], Array, Array]:
    """The latest list of sources, the trials that weighed them, and their weights in each."""
    records = history.records
    checksum = next((r.note.checksum for r in reversed(records) if r.note.checksum), 0)
    sources = read_sources(study, checksum)
    weighed = [r for r in records if r.note.checksum == checksum and r.note.sources]
    weights = np.zeros((len(weighed), len(sources)))
    for row, record in zip(weights, weighed, strict=True):
        for source, thousandths in zip(record.note.sources, record.note.weights, strict=False):
            if source < len(sources):
                row[source] = thousandths / 1000
    return sources, np.array([record.trial.number for record in weighed]), weights
