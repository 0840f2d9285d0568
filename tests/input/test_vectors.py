from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from optional_polars import pl

from nativeml._input.vectors import read_numbers, read_targets, read_weights


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 0],
        [Decimal(1), pd.NA, False],
        np.ma.masked_equal([1, 7, 0], 7),
        np.array([1, np.nan, 0], ">f4"),
        np.array([1, "NaT", 0], "m8[us]"),
        np.array([1000, "NaT", 0], "m8[ns]"),
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([True, None, False], dtype="boolean"),
        pl.Series([1, None, 0]),
        pa.chunked_array([[1, None], [0]]),
    ],
)
def test_numbers_with_a_gap(values):
    numbers = read_numbers(values, "x")
    assert numbers.dtype in (np.float32, np.float64)
    assert_array_equal(numbers, [1, np.nan, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_are_not_copied(dtype):
    values = np.arange(9, dtype=dtype)[::-2]
    assert read_numbers(values, "x") is values


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("?", "f4"), ("u2", "f4"), ("f2", "f4"), ("i4", "f8"), ("i8", "f8")],
)
def test_other_types_take_the_narrowest_exact_float(dtype, expected):
    assert read_numbers(np.ones(2, dtype), "x").dtype == expected


def test_unaligned_floats_are_copied():
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float64)
    assert read_numbers(unaligned, "x").flags.aligned


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, 2], [3, np.nan]], "y contains NaN, first in row 1"),
        ([1, 2, -np.inf], "y contains infinity, first in row 2"),
        (["1", "two"], "row 1 has 'two'"),
        ([1j], "Complex data"),
        (np.array([1], "m8[s]"), "not timedelta64"),
    ],
)
def test_bad_targets(values, message):
    with pytest.raises(ValueError, match=message):
        read_targets(values)


def test_one_weight_stands_for_all():
    assert_array_equal(read_weights(2, 3), [2.0, 2.0, 2.0], strict=True)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "row 1 has the negative weight -1"),
        ([1, 1, None], "sample_weight contains NaN, first in row 2"),
        ([0, 0, 0], "non-zero"),
        ([1, 1], "inconsistent numbers of samples"),
        ([[1], [1], [1]], "1D"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        read_weights(weights, 3)
