"""Lines for an 80-column terminal."""

import re
import textwrap

_WIDTH = 79
_GLUE = "\N{NO-BREAK SPACE}"


def wrap(text: str, indent: int = 2) -> list[str]:
    """A value stays on one line with its margin."""
    glued = re.sub(" ± ", f"{_GLUE}±{_GLUE}", text)
    lines = textwrap.wrap(glued, _WIDTH, subsequent_indent=" " * indent)
    return [line.replace(f"{_GLUE}±{_GLUE}", " ± ") for line in lines]
