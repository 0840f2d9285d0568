import sys
from pathlib import Path

import pytest

from nativeml.isotonic import _ordering

# The oracles live beside the tests of their own areas.
sys.path += [str(Path(__file__).parents[1] / area) for area in ("isotonic", "tree")]

collect_ignore = ["fit_under_caps.py"]


@pytest.fixture(autouse=True)
def screen_all_but_the_smallest_isotonic_fits(monkeypatch):
    monkeypatch.setattr(_ordering, "MIN_ROWS_TO_SCREEN", 100)
