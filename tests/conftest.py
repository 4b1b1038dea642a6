import gc
import signal
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from mtflab.cli.app import main
from mtflab.simulation.field_otfs import Window
from support import SHARED

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def optics_remembered():
    """Many tests focus the same simulated lens, and tracing it is a quarter of their time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Window, "otf", lru_cache(3000)(Window.otf))
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each slow test has a quicker sibling for its feature. Without them the suite is a quarter shorter."""
    slow = set(Path(__file__).with_name("slow.txt").read_text(encoding="utf-8").splitlines())
    for item in items:
        if item.nodeid in slow:
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all the imported modules again


@pytest.fixture(scope="session")
def shared():
    """Real camera files and listings, which are kept outside the project for their licences."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real sample files in ../shared")
    return SHARED


@pytest.fixture
def cli(capsys):
    """Run `mtflab ARGUMENTS...` in this process; gives `.status` and `.text` (stdout and stderr)."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, text=printed.out + printed.err)

    return run
