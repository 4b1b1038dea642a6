"""The README and the tutorials run as written, on smaller sensors, and end in the verdicts that they show.

Digits are not compared, since they differ between processors and with the sensor.
"""

import json
import re

import pytest

from manual import CHECKOUT, pages
from manual.tutorials import OUTPUT, followed, pictures, tutorials
from mtflab.devices.bench import load_bench
from tests.test_manual import blocks, draw_example_inputs

README, *TUTORIALS = tutorials()
# The CNN's patches reach the corners only of a large sensor. A dataset needs no verdict on them.
WIDTHS_PX = {"photographs": 2400, "dataset": 660}


def shrink_benches(folder, pattern, width_px):
    """Files that hide the built-in benches. Each lens keeps its aberrations and its angle of view."""
    for name in ("simulated-good", "simulated-decentred", "simulated-soft"):
        settings = load_bench(name).simulated.model_dump(mode="json", exclude_unset=True)
        settings["lens"]["focal_length_mm"] *= width_px / settings["sensor"]["width_px"]
        settings["sensor"] |= {"width_px": width_px, "height_px": width_px * 2 // 3, "pattern": pattern}
        settings["pose"]["spacing_px"] = 52.3
        (folder / name).write_text(json.dumps({"simulated": settings}))


def verdicts(text):
    """Verdicts and answers are the words in capitals that begin a line."""
    return [re.findall(r"^[A-Z]{3}[A-Z ]*[A-Z](?=[:.])", output, re.M) for output in OUTPUT.findall(text)]


def follow(page, folder, pattern):
    shrink_benches(folder, pattern, WIDTHS_PX.get(page.stem, 960))
    shown = page.read_text(encoding="utf-8")
    printed = followed(shown.replace("_green", "_mono") if pattern == "mono" else shown, folder)
    assert verdicts(printed) == verdicts(shown), printed
    assert all((folder / source).is_file() for source in pictures(shown).values())
    return printed


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorial(page, tmp_path):
    printed = follow(page, tmp_path, "mono")  # a third of the work
    assert not any(re.search(r"\bnan\b", output, re.I) for output in OUTPUT.findall(printed))


def test_the_readme_and_then_the_python_examples(tmp_path, monkeypatch):
    assert any(verdicts(follow(README, tmp_path, "RGGB")))
    monkeypatch.chdir(tmp_path)
    draw_example_inputs()
    examples = [(page, code) for page in pages() if page not in TUTORIALS for code in blocks(page, "python")]
    assert examples
    for page, code in examples:
        exec(compile(code, str(page.relative_to(CHECKOUT)), "exec"), {})
