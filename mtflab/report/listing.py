"""The page that lists a folder's lenses, with links to their reports."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from mtflab.report.rendering import render
from mtflab.results.listed import ListedLens


def list_page(
    lenses: Sequence[ListedLens],
    title: str,
    folder: Path,
    chosen: Mapping[str, object],
    notes: Sequence[str],
    has_own_limits: bool,
) -> str:
    """`folder` is the page's own. Links are relative, so that the page can move with the results."""

    def link(path: Path) -> str:
        if path.anchor != folder.anchor:  # another drive
            return path.as_uri()
        return quote(os.fsencode(os.path.relpath(path, folder).replace(os.sep, "/")))

    return render(
        "list.html",
        lenses=lenses,
        title=title,
        link=link,
        chosen={label: value for label, value in chosen.items() if value},
        counts=Counter(lens.status for lens in lenses),
        notes=notes,
        has_own_limits=has_own_limits,
    )
