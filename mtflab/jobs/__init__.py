"""One function per command, under the command's name. `mtflab` offers the same ones.

No module bears a job's own name, since it would hide the function once imported.
"""

import lazy_loader

# __init__.pyi lists the names, for editors and for this loader.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
