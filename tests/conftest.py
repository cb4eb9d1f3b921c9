import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.postgresql import PROGRAMS, PostgreSQL
from tests.support import Collection, EmbedderTap, serving
from twinrank.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("TWINRANK_")]:
    if name != "TWINRANK_CACHE_DIR":
        del os.environ[name]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data")) as site:
        site.service.warm_up()
        yield site


@pytest.fixture(scope="session")
def demo(site):
    site.service.load_demo()
    return Collection(site, "demo")


@pytest.fixture
def tap(site, monkeypatch):
    return EmbedderTap(site, monkeypatch)


@pytest.fixture
def cli(site, monkeypatch, capsys):
    """Runs a command against the shared server, checks its exit status, and returns its output."""
    monkeypatch.setenv("TWINRANK_DATA_DIR", str(site.service.settings.data_dir))

    def run(*arguments, status=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["twinrank", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        assert status in (None, stop.value.code), output
        return output

    return run


@pytest.fixture(scope="session")
def postgresql():
    if PROGRAMS is None and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    with PostgreSQL() as server:
        yield server


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database_url(request):
    """For a test that starts its own server, and runs on each database."""
    on_sqlite = request.param == "SQLite"
    return None if on_sqlite else request.getfixturevalue("postgresql").new_database()
