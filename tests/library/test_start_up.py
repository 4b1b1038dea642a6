"""What reads a result must not wait for the libraries that measure one."""

import subprocess
import sys

import pytest

from tests.diagnosis.copies import copy, saved

LOADED = """
import contextlib, sys
from mtflab.cli.app import main
with contextlib.suppress(SystemExit):
    main(sys.argv[1:])
print(*sys.modules)
"""
SLOW = {"scipy.linalg", "scipy.special", "scipy.spatial", "scipy.optimize", "cv2", "jinja2", "rawpy", "typst"}


@pytest.mark.parametrize("words", ["check A --limits starter", "export A --out a.json", "compare A B"])
def test_a_quick_command_imports_no_slow_library(tmp_path, words):
    for name in "AB":
        saved(tmp_path / name, copy(name))
    command = [sys.executable, "-c", LOADED, *words.split()]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Error" not in ran.stderr
    assert not SLOW & set(ran.stdout.split())
