"""A class's name tells which class it is."""

import ast
from collections import defaultdict
from pathlib import Path

import mtflab


def test_no_two_public_classes_share_a_name():
    package, modules = Path(mtflab.__file__).parent, defaultdict(list)
    for file in package.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                modules[node.name].append(str(file.relative_to(package)))
    assert modules["Result"]
    assert {name: files for name, files in modules.items() if len(files) > 1} == {}
