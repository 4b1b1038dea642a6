"""The public names are lazy, can be found, and say what they take."""

import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mtflab
from mtflab import jobs

JOBS = [name for name in jobs.__all__ if name.islower()]
API_PAGE = Path(mtflab.__file__).parents[1] / "docs/reference/python.md"


def test_importing_and_listing_load_nothing_more():
    code = "import sys, mtflab; dir(mtflab), dir(mtflab.jobs); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if name.startswith(("mtflab.", "numpy"))] == ["mtflab.jobs"]


@pytest.mark.parametrize("name", JOBS)
def test_the_top_level_has_the_same_function(name):
    assert inspect.isfunction(getattr(mtflab, name))
    assert getattr(mtflab, name) is getattr(jobs, name)
    assert name in dir(mtflab) and name in dir(jobs)


@pytest.mark.parametrize("package", [mtflab, jobs])
def test_no_module_can_hide_a_public_name(package):
    modules = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert modules & set(package.__all__) <= {"jobs"}


@pytest.mark.parametrize("name", JOBS)
def test_a_docstring_describes_exactly_the_arguments(name):
    text = inspect.getdoc(getattr(mtflab, name))
    sections = dict(re.findall(r"^(.+)\n-{4,}\n((?:.+\n?)+)", text, re.M))
    entries = re.findall(
        r"^([a-z][\w, ]*) :", sections["Parameters"] + sections.get("Other Parameters", ""), re.M
    )
    described = {word for entry in entries for word in entry.split(", ")}
    assert described == set(inspect.signature(getattr(mtflab, name)).parameters)
    assert "Returns" in sections


def test_the_manual_shows_every_public_name():
    page = API_PAGE.read_text()
    assert [name for name in mtflab.__all__ if not re.search(rf"`(mtflab\.)?{name}\b", page)] == []
