import json
import re
import shutil
from dataclasses import replace
from datetime import date, datetime, timedelta
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import DisjointSet

from mtflab import jobs
from mtflab.config.limits import Limits
from mtflab.core.errors import InputError
from mtflab.core.identity import Identity
from mtflab.jobs import accounting, folder_index
from mtflab.jobs.loading import LeftOut
from mtflab.results.folder import UNMEASURED_FILE
from mtflab.results.unmeasured import Unmeasured, unmeasured_json
from tests.diagnosis.copies import copy, mountings, saved

LIMITS = Limits(
    mtf={"zone": "centre", "frequency": 30, "at_least": 0.5},
    change={"figure": "mtf", "zone": "centre", "frequency": 30, "at_most": 0.08},
)


@pytest.fixture
def shop(tmp_path):
    top = tmp_path / "shop"
    serial = {"lens_serial": "77"}
    saved(top / "jan/a", copy(None, day=2, identity=serial))
    saved(top / "jan/b", copy("L1", day=5, level=0.701, identity=serial))
    saved(top / "L1 #2", copy("L1", day=20, level=0.55, identity=serial))
    saved(top / "soft", copy("<b>L2", day=21, level=0.4))
    for length_mm in (24, 70):
        zoom = {"lens_model": "Zoom 24-70mm", "focal_length_mm": length_mm}
        saved(top / f"zoom/{length_mm}mm", copy("Z1", day=22, identity=zoom))
    lost = [
        Unmeasured(name, "It would not focus.", Identity(name), datetime(2027, 1, 23, 12).astimezone())
        for name in ("L3", "L1")
    ]
    (top / UNMEASURED_FILE).write_text(unmeasured_json(lost))
    for file in top.rglob("result.nc"):
        file.with_name("report.html").write_text("report")
    return top


def listed(top, limits=LIMITS, **filters):
    return [(one.name, one.outcome) for one in jobs.list_lenses(top, limits=limits, **filters)]


def test_every_visit_has_the_verdict_that_check_gives(shop):
    lenses = jobs.list_lenses(shop, limits=LIMITS)
    assert [(one.name, one.outcome) for one in lenses] == [
        ("L3", "not judged"),
        ("Z1", "pass"),
        ("<b>L2", "fail"),
        ("L1", "fail"),
        ("L1", "pass"),
        ("no. 77", "pass"),
    ]
    checked = jobs.check(shop, LIMITS, history=shop)
    assert {(one.folder, one.outcome) for one in lenses} == {
        (one.folder, one.verdict.outcome) for one in checked
    }
    assert jobs.list_lenses(shop, limits=LIMITS) == lenses


def test_filters(shop):
    assert (
        listed(shop, lens="l1")
        == listed(shop, lens="77")
        == [("L1", "fail"), ("L1", "pass"), ("no. 77", "pass")]
    )
    assert listed(shop, model="24-70") == [("Z1", "pass")]
    assert listed(shop, outcome="Fail,not-judged", since="2027-01-21", until=date(2027, 1, 22)) == [
        ("<b>L2", "fail")
    ]


def test_this_weeks_are_those_since_monday(tmp_path):
    monday = date.today() - timedelta(date.today().weekday())
    for name, day in (("new", monday), ("old", monday - timedelta(1))):
        result, noon = copy(name), datetime.fromisoformat(f"{day}T12:00").astimezone().isoformat()
        saved(tmp_path / name, replace(result, provenance=replace(result.provenance, taken_at=noon)))
    assert listed(tmp_path, since="week") == [("new", "pass")]
    assert len(listed(tmp_path, since="2 weeks")) == 2


def test_only_what_changed_is_read_again_and_nothing_is_stale(shop, monkeypatch):
    listed(shop)
    read, read_each = [], accounting.read_each
    monkeypatch.setattr(
        accounting, "read_each", lambda files, *a, **k: read.extend(files) or read_each(files, *a, **k)
    )
    listed(shop, out=shop)
    listed(shop)
    assert not read
    saved(shop / "jan/b", copy("L1", day=5, level=0.56, identity={"lens_serial": "77"}))
    shutil.rmtree(shop / "soft")
    assert listed(shop)[2:] == [("L1", "pass"), ("L1", "fail"), ("no. 77", "pass")]
    assert not any("zoom" in str(file) for file in read)


def test_a_changed_reference_changes_the_verdict(tmp_path):
    saved(tmp_path / "shop/a", copy(soft_right=0.1, day=9))
    limits = Limits(
        reference=tmp_path / "ref", asymmetry={"between": "left-right", "frequency": 30, "at_most": 0.1}
    )
    assert listed(tmp_path / "shop", limits) == [("L1", "not judged")]
    for number, one in enumerate(mountings()):
        saved(tmp_path / f"ref/{number}", one)
    assert listed(tmp_path / "shop", limits) == [("L1", "fail")]


def test_the_memory_is_disposable_and_leaves_nothing_among_the_results(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(folder_index, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    before, lenses = set(shop.rglob("*")), listed(shop)
    for file in (tmp_path / "cache").rglob("*.json"):
        file.write_text(file.read_text().replace("fail", "pass"))
    assert listed(shop) == lenses
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("in the way")
    assert listed(shop) == lenses
    assert set(shop.rglob("*")) == before


def test_without_limits_the_answer_stands_and_hidden_failures_are_counted(shop):
    answer = {"answer": {"condition": "faulty", "headline": "Soft all over."}}
    (shop / "soft/summary.json").write_text(json.dumps(answer))
    (found,) = jobs.list_lenses(shop, outcome="faulty")
    assert (found.name, found.outcome, found.remark) == ("<b>L2", "no limits", "Soft all over.")
    assert not jobs.list_lenses(shop, outcome="fail", progress=(notes := LeftOut()))
    assert "5 visits" in notes.notes[0]


def test_the_page_links_to_each_report_and_names_what_cannot_be_read(shop, cli):
    (shop / "torn").mkdir()
    (shop / "torn/result.nc").write_bytes(b"torn")
    for _ in range(2):
        ran = cli("list", shop, "--limits", "starter", "--out", shop.parent / "pages/all.html")
        assert ran.status == 0
        assert "6 visits: 5 pass, 1 not judged." in ran.text
        assert "torn" in ran.text
    page = (shop.parent / "pages/all.html").read_text()
    links = {(shop.parent / "pages" / unquote(one)).resolve() for one in re.findall('href="([^"]*)"', page)}
    assert links == set(shop.rglob("report.html"))
    assert "&lt;b&gt;L2" in page
    assert "torn/result.nc is damaged" in page


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outcome": "failed"}, "Did you mean 'fail'"),
        ({"since": "01/02/2027"}, "not a day"),
        ({"since": "today", "until": "7d"}, "after the last"),
        ({"out": "list.csv"}, "web page"),
        ({"out": "soft/report.html"}, "already exists"),
    ],
)
def test_mistakes_are_explained(shop, monkeypatch, options, words):
    monkeypatch.chdir(shop)
    with pytest.raises(InputError, match=words):
        jobs.list_lenses(".", **options)
    assert (shop / "soft/report.html").read_text() == "report"


@given(st.lists(st.lists(st.sampled_from("abcdefghijkl"), min_size=1, max_size=3), max_size=12))
def test_groups_are_the_connected_keys(key_lists):
    sets = DisjointSet(key for keys in key_lists for key in keys)
    for keys in key_lists:
        for key in keys:
            sets.merge(keys[0], key)
    assert folder_index._groups(key_lists) == {key: min(sets.subset(key)) for key in sets}
