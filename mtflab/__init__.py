"""Lens MTF from pinholes, stars, slanted edges or ordinary photographs.

`extract`, `edges` and `estimate` measure files, or arrays through `Frame.from_array`, and give a `Result` for
each lens. `check`, `compare`, `export`, `save` and `to_xarray` take those results, or their paths.
Every command has a function of its name here. See docs/reference/python.md.
"""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the names, for editors and for this loader.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
