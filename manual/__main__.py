"""Brings the generated parts of the manual up to date."""

import argparse
import tempfile
from pathlib import Path

from manual import CHECKOUT, pages
from manual.generated import regenerated, unexplained
from manual.tutorials import followed, pictures, tutorials


def with_fresh_runs(page: Path, text: str) -> str:
    from manual.pictures import write_picture  # it needs Pillow, which the quick parts do not

    with tempfile.TemporaryDirectory() as folder:
        text = followed(text, Path(folder))
        for path, source in pictures(text).items():
            write_picture(Path(folder, source), page.parent / path)
    return text


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m manual", description=__doc__)
    parser.add_argument(
        "--tutorials",
        nargs="*",
        metavar="NAME",
        choices=[page.stem for page in tutorials()],
        help="also run these, or all, for their output and pictures, with chromium and pdftoppm",
    )
    names = parser.parse_args().tutorials
    to_run = [] if names is None else [page for page in tutorials() if page.stem in names or not names]
    for page in pages():
        old = page.read_text(encoding="utf-8")
        new = regenerated(with_fresh_runs(page, old) if page in to_run else old)
        if new != old:
            page.write_text(new, encoding="utf-8")
            print(f"Rewrote {page.relative_to(CHECKOUT)}")
        for name in unexplained(new):
            print(f"Write what {name} means in {page.relative_to(CHECKOUT)}")
