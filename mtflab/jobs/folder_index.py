"""Which copies of lenses each folder below one holds, remembered so that only what changed is read again.

The memory is in the user's cache folder. It can be deleted at any time: the folders are the only store.
"""

import functools
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_path

import mtflab
from mtflab.core.atomic import atomic_path
from mtflab.core.errors import InputError
from mtflab.core.identity import Aspect, Identity
from mtflab.core.progress import SILENT, Progress
from mtflab.core.swapping import settle_above
from mtflab.jobs.folder_walk import WalkedFolder, walk_folders
from mtflab.jobs.steady_reading import LeftOut
from mtflab.results.folder import RESULT_FILE
from mtflab.runs.folder import JOURNAL_NAME

if TYPE_CHECKING:
    from mtflab.jobs.accounting import LensVisit
    from mtflab.results.result import Result

# The files that say what a folder holds. Frames may be thousands, and say nothing.
_TELLING = (".nc", ".json", ".jsonl", "mtf.csv", "report.html")
_MOST_MEMORIES = 64  # one for each folder that is listed, and one for each set of limits on it


class FolderIndex:
    """Lenses that share an id, a serial number, a run or a folder form a group, which is read together."""

    def __init__(self, top: Path, progress: Progress = SILENT) -> None:
        settle_above(top)
        if not top.is_dir():
            raise InputError(f"There is no folder {top}.")
        self.top = top.resolve()
        self.folders = {os.fspath(one.path): one for one in walk_folders(self.top)}
        self.stamps = {name: _stamp(one) for name, one in self.folders.items()}
        memory = Memory(self.top, "copies")
        known = {name: kept for name, kept in memory.recall().items() if kept[0] == self.stamps.get(name)}
        if new := [name for name in self.folders if name not in known]:
            with progress.task("Reading new results", len(new)) as advance:
                try:
                    for name in new:
                        known[name] = self.stamps[name], *self._read(self.folders[name])
                        advance(1)
                finally:  # an interrupted first reading goes on from here
                    memory.keep({name: kept for name, kept in known.items() if not kept[2]})
        self.unread: list[str] = [note for name in self.folders for note in known[name][2]]
        keyed = [(name, keys) for name in self.folders for keys in known[name][1]]
        self._group_of = _groups([keys for _, keys in keyed])
        self.groups: dict[str, dict[str, None]] = defaultdict(dict)  # the folders of each, in order
        for name, keys in keyed:
            self.groups[self._group_of[keys[0]]][name] = None

    def lenses_of_group(self, group: str, left_out: Progress) -> list["LensVisit"]:
        """A folder may also hold lenses of other groups, as a batch's list of failures does."""
        lenses = self._lenses(self.groups[group], left_out)
        return [lens for lens in lenses if self._group_of.get(_keys(lens)[0], group) == group]

    def results_of(self, identity: Identity) -> list["Result"]:
        """All that may be of this copy."""
        groups = {self._group_of[key] for key in _copy_keys(identity) if key in self._group_of}
        return [
            result
            for one in groups
            for lens in self.lenses_of_group(one, LeftOut())
            for result in lens.results
        ]

    def _lenses(self, names: Iterable[str], left_out: Progress) -> list["LensVisit"]:
        from mtflab.jobs.accounting import lenses_of_folders

        return lenses_of_folders([self.folders[name] for name in names], left_out)

    def _read(self, folder: WalkedFolder) -> tuple[list[list[str]], list[str]]:
        left_out = LeftOut()
        try:
            lenses = self._lenses([os.fspath(folder.path)], left_out)
        except InputError as error:
            return [], [f"Left out: {error}"]
        above = [f"in {folder.under.parent}"] if folder.under else []
        return [_keys(lens) + above for lens in lenses], left_out.notes


def _keys(lens: "LensVisit") -> list[str]:
    if lens.unmeasured:
        keys = _copy_keys(lens.unmeasured.identity) + ([f"run {lens.run.visit}"] if lens.run else [])
        return keys or [f"in {lens.folder}"]
    first = lens.results[0]
    keys = _copy_keys(first.identity) + [
        f"run {one.planned.visit}" for one in lens.results if one.planned.visit
    ]
    # An export is known by the time of its original's analysis.
    keys.append(f"analysed {digest((first.identity, first.provenance.created_at))}")
    return keys + [f"in {file.parent}" for file in lens.files if file.name == RESULT_FILE]


def _groups(key_lists: Sequence[Sequence[str]]) -> dict[str, str]:
    """For each key, the least of those that it is joined to, through any chain of lists."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while (parent := parents.setdefault(key, key)) != key:
            parents[key], key = parents[parent], parent
        return key

    for keys in key_lists:
        roots = set(map(root, keys))
        parents.update(dict.fromkeys(roots, min(roots)))
    return {key: root(key) for key in parents}


def _copy_keys(identity: Identity) -> list[str]:
    named = {"id": identity.lens_id, "serial": identity.known(Aspect.LENS_SERIAL)}
    return [" ".join([kind, *name.casefold().split()]) for kind, name in named.items() if name]


def folder_stamp(top: Path) -> str:
    """Changes when any result below `top` does."""
    try:
        return digest([(str(one.path), _stamp(one)) for one in walk_folders(top)])
    except OSError:
        return digest(os.path.isfile(top) and top.stat().st_ctime_ns)  # noqa: PTH113


def digest(facts: Any) -> str:
    return hashlib.blake2b(repr(facts).encode(), digest_size=12).hexdigest()


def _stamp(folder: WalkedFolder) -> str:
    names = {entry.name: entry for entry in folder.entries}
    facts: list[Any] = [folder.under and os.fspath(folder.under), all(name[0] == "." for name in names)]
    for name, entry in sorted(names.items()):
        if name.endswith(_TELLING) or entry.is_symlink():
            facts.append(name)
            with suppress(OSError):
                status = entry.stat()
                facts.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        elif name[0] == "." or JOURNAL_NAME in names:  # a claim, or a subfolder with a zoom's result
            facts.append(name)
    return digest(facts)


class Memory:
    """A mapping that outlasts the process, until mtflab itself changes."""

    def __init__(self, top: Path, topic: str) -> None:
        self._path = user_cache_path("mtflab", appauthor=False) / "folders" / f"{digest((top, topic))}.json"

    def recall(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            seal, _, text = self._path.read_text().partition("\n")
            if seal == digest((_code_stamp(), text)):
                return json.loads(text)
        return {}

    def keep(self, facts: dict[str, Any]) -> None:
        text = json.dumps(facts)
        with suppress(OSError, InputError), atomic_path(self._path) as partial:  # it only saves time
            partial.write_text(f"{digest((_code_stamp(), text))}\n{text}")
            for stale in sorted(self._path.parent.glob("[!.]*"), key=os.path.getmtime)[:-_MOST_MEMORIES]:
                stale.unlink()


@functools.cache
def _code_stamp() -> str:
    """A checkout's rules can change while its version does not."""
    files = sorted(Path(mtflab.__file__).parent.rglob("*.py"))
    return digest([mtflab.__version__, *(one.stat().st_mtime_ns for one in files)])
