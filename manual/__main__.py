"""Brings the manual's generated tables up to date."""

import argparse

from manual import CHECKOUT, pages
from manual.generated import regenerated, unexplained

if __name__ == "__main__":
    argparse.ArgumentParser("python -m manual", description=__doc__).parse_args()
    for page in pages():
        old = page.read_text(encoding="utf-8")
        if (new := regenerated(old)) != old:
            page.write_text(new, encoding="utf-8")
            print(f"Rewrote {page.relative_to(CHECKOUT)}")
        for name in unexplained(new):
            print(f"Write what {name} means in {page.relative_to(CHECKOUT)}")
