import os

for library in ("OMP", "OPENBLAS", "MKL"):  # small matrices; read when NumPy is imported
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"

import optuna  # noqa: E402
import pytest  # noqa: E402
from hypothesis import HealthCheck, Phase, settings  # noqa: E402

optuna.logging.set_verbosity(optuna.logging.ERROR)
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(params=["memory", "sqlite", "journal"])
def storage(request, tmp_path):
    if request.param == "journal":
        backend = optuna.storages.journal.JournalFileBackend(str(tmp_path / "study.log"))
        return optuna.storages.JournalStorage(backend)
    return None if request.param == "memory" else f"sqlite:///{tmp_path}/study.db"
