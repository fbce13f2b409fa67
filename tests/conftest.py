import os

import pytest
from hypothesis import HealthCheck, settings

from support import Processes

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep the tests away from the user's own token, data and kernel cache."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("RUPPERT_")]:
            patch.delenv(name)
        for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "RUPPERT_CACHE"):
            patch.setenv(name, str(home / name))
        yield


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as running:
        yield running


@pytest.fixture(scope="session")
def service(private_home, tmp_path_factory):
    """One `ruppert serve`, with its embedded cluster, for tests that leave it running."""
    with Processes(tmp_path_factory.mktemp("service")) as running:
        running.serve("--workers", "2", "--slice-seconds", "0.2")
        yield running
