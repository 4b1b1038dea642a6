"""The manual agrees with its sources, and its examples and links are sound."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import tifffile
import typer

from manual import CHECKOUT, markdown, pages
from manual.generated import regenerated, unexplained
from mtflab.cli.app import build_app
from mtflab.config.camera_profile import CameraProfile, load_profile
from mtflab.config.limits import Limits
from mtflab.config.loading import load_yaml
from mtflab.config.panel import Panel
from mtflab.config.protocol import Protocol
from mtflab.config.shop import Shop
from mtflab.config.vision import VisionSystem
from mtflab.devices.bench import Bench
from mtflab.optics.sensor import SensorModel
from mtflab.results.terms import Term
from support.edge_pictures import Gaussians, closed_form_chart, edge_distances, write_frame

PAGES = pages()
SCHEMAS = (Protocol, Bench, Panel, Limits, VisionSystem, CameraProfile, Shop)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(text):
    return re.findall(r"^(?:\$ |    )?mtflab (?=[a-z]+(?: [^\n]*)?$)(.*)$", text.replace("\\\n", " "), re.M)


def shell_commands(page):
    return commands("\n".join(blocks(page, r"\w+") + re.findall(r"^    mtflab .*", page.read_text(), re.M)))


def draw_example_inputs(size_px=(1280, 960), period_px=160):
    psf = Gaussians(((1, 0.8),))
    write_frame(Path("chart.dng"), closed_form_chart(*size_px, period_px, psf), SensorModel(*size_px))
    edge = 5000 + 40_000 * psf.profile(edge_distances((240, 340), 5))
    tifffile.imwrite("picture.tif", edge.astype("uint16")[..., None].repeat(3, axis=2), photometric="rgb")


@each_page
def test_generated_parts_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert regenerated(text).splitlines() == text.splitlines(), "Run: python -m manual"


def test_every_key_and_doubt_is_explained():
    assert [row for page in PAGES for row in unexplained(page.read_text(encoding="utf-8"))] == []


@each_page
def test_commands_parse(page):
    root = typer.main.get_command(build_app())
    for line in shell_commands(page):
        words, command = shlex.split(line, comments=True), root
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert command.make_context(line, words).params


@each_page
def test_yaml_examples_load(page, tmp_path):
    shutil.copy(CHECKOUT / "examples/logo.svg", tmp_path)
    for example in blocks(page, "yaml"):
        (path := tmp_path / "example.yaml").write_text(example)
        keys = set(re.findall(r"^(\w+):", example, re.M))
        schema = max(SCHEMAS, key=lambda one: len(keys & set(one.model_fields)))
        assert load_profile(path) if schema is CameraProfile else load_yaml(path, schema)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in map(markdown.anchor, headings), f"{target}#{anchor}"


@each_page
def test_linked_functions_are_in_their_files(page):
    for name, target in re.findall(r"\[`(\w+)`\]\(([^)]*/mtflab/[^)]*\.py)\)", page.read_text()):
        assert re.search(rf"(def|class) {name}\b", (page.parent / target).read_text()), (name, target)


def test_every_term_of_the_uncertainty_budget_is_explained():
    rows = markdown.rows_of((CHECKOUT / "docs/methods/uncertainty.md").read_text())
    assert {row[0] for row in rows} == {f"`{term}`" for term in Term}


def test_every_page_is_linked_from_the_readme():
    linked = re.findall(r"\]\((docs/[^)#]*\.md)", (CHECKOUT / "README.md").read_text())
    assert {CHECKOUT / path for path in linked} == set(CHECKOUT.glob("docs/**/*.md"))


def test_options_that_are_named_in_prose_exist():
    known = set(re.findall(r"--[a-z-]+", (CHECKOUT / "docs/reference/commands.md").read_text()))
    for page in CHECKOUT.glob("docs/*/*.md"):
        named = re.findall(r"`(?:mtflab )?(?:[a-z]+ )?(--[a-z][a-z-]*)", page.read_text())
        assert set(named) - known <= {"--list-all-config"}, page  # that one is gphoto2's
