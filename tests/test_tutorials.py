"""The README and the tutorials run as they are written, and end in the verdicts that they show."""

import json
import re

import pytest

from manual.tutorials import OUTPUT, followed, pictures, tutorials
from support.tutorials import shrink_benches
