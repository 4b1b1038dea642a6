"""`mtflab list`: the lenses in a folder of results."""

import functools
import os
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

from mtflab.config.limits import Limits
from mtflab.config.limits_folder import LimitsFolder, load_limits_or_folder
from mtflab.core.builtin import suggestion
from mtflab.core.errors import InputError
from mtflab.core.identity import Aspect
from mtflab.core.matching import model_key, same_name
from mtflab.core.progress import SILENT, Progress
from mtflab.core.text import counted
from mtflab.jobs.folder_index import FolderIndex, Memory, digest, folder_stamp
from mtflab.jobs.output.placing import write_files
from mtflab.results.answer import Condition
from mtflab.results.listed import NO_LIMITS, ListedLens
from mtflab.results.verdict import OUTCOMES, TOO_CLOSE

LIST_PAGE = "index.html"
_PAGE_MARK = b'content="mtflab list"'
_DAYS_PER_UNIT = {"d": 1, "w": 7}

When = str | date | datetime


def list_lenses(
    folder: str | Path,
    *,
    lens: str | None = None,
    model: str | None = None,
    outcome: str | Iterable[str] | None = None,
    since: When | None = None,
    until: When | None = None,
    limits: str | Path | Limits | LimitsFolder | None = None,
    out: str | Path | None = None,
    progress: Progress = SILENT,
) -> list[ListedLens]:
    """List each visit of each lens below a folder, the latest first. Only what has changed is read again.

    Parameters
    ----------
    folder : path
    lens : str, optional
        One copy, by its id or its serial number.
    model : str, optional
        A part of the lens's name.
    outcome : str, or a list of them, optional
        Verdicts such as `fail`, or answers such as `faulty`.
    since, until : date or str, optional
        The first and last day: `2027-01-31`, `today`, `week` for this Monday, or `7d` for seven days ago.
    limits : path or str, optional
        As for `check`. The folder is the history for limits on change.
    out : path, optional
        A page that links to the reports, or a folder for index.html.
    progress : Progress, optional
        Its notes name the results that cannot be read.

    Returns
    -------
    list of ListedLens
    """
    top, wanted = Path(folder).expanduser(), _outcomes(outcome)
    first, last = (None if one is None else _day(one) for one in (since, until))
    if first and last and first > last:
        raise InputError(f"The first day, {first}, is after the last, {last}.")
    page = None if out is None else page_path(Path(out).expanduser())
    given = load_limits_or_folder(limits) if isinstance(limits, str | Path) else limits
    index = FolderIndex(top, progress)
    lenses, notes = _every_lens(index, given, progress), list(index.unread)
    if not (lenses or notes):
        raise InputError(
            f"{top} holds no result. Give the folder that holds the --out folders of your lenses."
        )
    lenses = [
        one
        for one in (lenses if lens is None else _of_copy(lenses, lens))
        if (model is None or model_key(model) in model_key(one.identity.lens_model or ""))
        and (first or date.min) <= one.when.astimezone().date() <= (last or date.max)
    ]
    unjudged = [one for one in lenses if one.outcome == NO_LIMITS and one.condition not in wanted]
    if unjudged and wanted & set(OUTCOMES):
        notes.append(f"Left out for having no limits, and so no verdict: {counted(len(unjudged), 'visit')}.")
    lenses = [one for one in lenses if not wanted or wanted & {one.outcome, one.condition}]
    for note in notes:
        progress.note(note)
    if page:
        from mtflab.report.listing import list_page

        chosen = {
            "Lens": lens,
            "Model": model,
            "Outcome": " or ".join(sorted(wanted)),
            "From": first,
            "To": last,
        }
        text = list_page(
            lenses, index.top.name, page.parent.resolve(), chosen, notes, has_own_limits=given is not None
        )
        write_files(page.parent, {page.name: text}, _is_list_page)
    return lenses


def _every_lens(
    index: FolderIndex, limits: Limits | LimitsFolder | None, progress: Progress
) -> list[ListedLens]:
    """A group is judged again if one of its folders has changed, or a reference or history that it used."""
    memory, stamp_of = Memory(index.top, repr(limits)), functools.cache(folder_stamp)
    unread = index.unread[:1] if _may_limit_change(limits) else []  # any of them may be a last visit
    groups = {
        digest([group, [index.stamps[name] for name in names], unread]): group
        for group, names in index.groups.items()
    }
    known: dict[str, Any] = {
        key: kept
        for key, kept in memory.recall().items()
        if key in groups and all(stamp_of(Path(used)) == stamp for used, stamp in kept["used"].items())
    }
    if new := [key for key in groups if key not in known]:
        from mtflab.jobs.listed_groups import GroupLister

        lister = GroupLister(index, limits, stamp_of)
        with progress.task("Judging them", len(new)) as advance:
            try:
                for key in new:
                    lenses, used = lister.listed(groups[key])
                    known[key] = {"lenses": [one.plain() for one in lenses], "used": used}
                    advance(1)
            finally:
                memory.keep(known)
    lenses = [ListedLens.from_plain(plain) for kept in known.values() for plain in kept["lenses"]]
    return sorted(lenses, key=lambda one: (-one.when.timestamp(), one.name, os.fspath(one.folder)))


def _may_limit_change(limits: Limits | LimitsFolder | None) -> bool:
    files = limits.files if isinstance(limits, LimitsFolder) else [limits]
    return any(one is None or one.change for one in files)


def _of_copy(lenses: Sequence[ListedLens], name: str) -> list[ListedLens]:
    """Also the visits at which it was known only by its serial number."""
    named = [
        one
        for one in lenses
        if same_name(name, one.name) or same_name(name, one.identity.known(Aspect.LENS_SERIAL))
    ]
    identities, ids = {one.identity for one in named}, set(map(id, named))
    return [one for one in lenses if id(one) in ids or any(map(one.identity.may_be_same_copy, identities))]


def _outcomes(given: str | Iterable[str] | None) -> set[str]:
    known = {**{one: one for one in (*OUTCOMES, NO_LIMITS, *map(str, Condition))}, "close": TOO_CLOSE}
    listed = [given] if isinstance(given, str) else given or ()
    words = [
        " ".join(re.split(r"[-_\s]+", word.strip().lower())) for one in listed for word in one.split(",")
    ]
    for word in set(words) - set(known):
        raise InputError(f"'{word}' is no outcome.{suggestion(word, known)} Choose from: {', '.join(known)}.")
    return {known[word] for word in words}


def _day(when: When) -> date:
    if not isinstance(when, str):
        return when.astimezone().date() if isinstance(when, datetime) else when
    today, text = date.today(), when.strip().lower()
    days_ago = {"today": 0, "yesterday": 1, "week": today.weekday(), "month": today.day - 1}
    if ago := re.fullmatch(r"(\d{1,4}) ?(d|w)(?:ays?|eeks?)?", text):
        return today - timedelta(int(ago[1]) * _DAYS_PER_UNIT[ago[2]])
    try:
        return today - timedelta(days_ago[text]) if text in days_ago else date.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"'{when[:40]}' is not a day. Write it like 2027-01-31, today, week, month, "
            "or 7d for seven days ago."
        ) from None


def page_path(out: Path) -> Path:
    if out.suffix.lower() in (".html", ".htm"):
        return out
    if out.suffix and not out.is_dir():
        raise InputError(f"The list is a web page. Name a file that ends in .html, or a folder, not {out}.")
    return out / LIST_PAGE


def _is_list_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _PAGE_MARK in file.read(512)
