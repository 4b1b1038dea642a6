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

if TYPE_CHECKING:
    from mtflab.jobs.accounting import LensVisit
    from mtflab.results.result import Result

# The files that say what a folder holds. Frames may be thousands, and say nothing.
_TELLING = (".nc", ".json", ".jsonl", "mtf.csv", "report.html")


class FolderIndex:
    """`keys` of a lens are what may tie it to others: its id, serial number, run and folder. The first is its own."""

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
        self._holders: dict[str, set[str]] = defaultdict(set)
        self.ties: dict[str, set[str]] = defaultdict(set)  # by each lens's own key
        for name in self.folders:
            for keys in known[name][1]:
                self.ties[keys[0]].update(keys)
                for key in keys:
                    self._holders[key].add(name)

    def holding(self, keys: Iterable[str]) -> list[str]:
        return sorted({name for key in keys for name in self._holders.get(key, ())})

    def lenses(self, names: Sequence[str], left_out: Progress) -> list["LensVisit"]:
        from mtflab.jobs.accounting import lenses_of_folders

        return lenses_of_folders([self.folders[name] for name in names], left_out)

    def results_of(self, identity: Identity) -> list["Result"]:
        """All that may be of this copy."""
        lenses = self.lenses(self.holding(_copy_keys(identity)), LeftOut())
        return [result for lens in lenses for result in lens.results]

    def _read(self, folder: WalkedFolder) -> tuple[list[list[str]], list[str]]:
        left_out = LeftOut()
        try:
            lenses = self.lenses([os.fspath(folder.path)], left_out)
        except InputError as error:
            return [], [f"Left out: {error}"]
        above = [f"in {folder.under.parent}"] if folder.under else []
        return [keys_of(lens) + above for lens in lenses], left_out.notes


def keys_of(lens: "LensVisit") -> list[str]:
    if lens.unmeasured:
        keys = _copy_keys(lens.unmeasured.identity) + ([f"run {lens.run.visit}"] if lens.run else [])
        return keys or [f"in {lens.folder}"]
    first = lens.results[0]
    keys = _copy_keys(first.identity) + [f"run {first.planned.visit}"] * bool(first.planned.visit)
    # An export is known by the time of its original's analysis.
    return [*keys, f"analysed {first.provenance.created_at}", *(f"in {one.parent}" for one in lens.files)]


def _copy_keys(identity: Identity) -> list[str]:
    named = {"id": identity.lens_id, "serial": identity.known(Aspect.LENS_SERIAL)}
    return [" ".join([kind, *name.casefold().split()]) for kind, name in named.items() if name]


def folder_stamp(top: Path) -> str:
    """Changes when any result below `top` does."""
    try:
        return digest([_stamp(one) for one in walk_folders(top)])
    except OSError:
        return digest(os.path.isfile(top) and top.stat().st_ctime_ns)  # noqa: PTH113


def digest(facts: Any) -> str:
    return hashlib.blake2b(repr(facts).encode(), digest_size=12).hexdigest()


def _stamp(folder: WalkedFolder) -> str:
    facts: list[Any] = [folder.under and os.fspath(folder.under), folder.is_top]
    for entry in sorted(folder.entries, key=lambda one: one.name):
        if entry.name.endswith(_TELLING) or entry.is_symlink():
            with suppress(OSError):
                status = entry.stat()
                facts.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        facts.append(entry.name)
    return digest(facts)


class Memory:
    """A mapping that outlasts the process, until the folder's or mtflab's own code changes place or content."""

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


@functools.cache
def _code_stamp() -> str:
    """A checkout's rules can change while its version does not."""
    files = sorted(Path(mtflab.__file__).parent.rglob("*.py"))
    return digest([mtflab.__version__, *(one.stat().st_mtime_ns for one in files)])
