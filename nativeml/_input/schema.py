"""How the columns of X were read to fit, so that new rows are read in the same way."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from nativeml._input._codes import holds_codes
from nativeml._input.categories import (
    Categories,
    declared_categories,
    find_disguised_number,
    learn_categories,
    numbered_categories,
    select_columns,
)
from nativeml._input.columns import (
    DESCRIPTIONS,
    Column,
    Kind,
    is_declared,
    kind_of,
    read_ordered,
    scale_of,
)
from nativeml._input.factors import factorize
from nativeml._input.features import check_names, open_features, read_names
from nativeml._input.frames import Frame
from nativeml._input.sparse import (
    read_sparse,
    replace_columns,
    stored_column,
    stored_presence,
)
from nativeml._input.table import NUMERIC, Floats, Table
from nativeml._input.vectors import is_missing, read_numbers
from nativeml._threads import count_threads, map_threads

Result = TypeVar("Result")

#: Up to here, going cell by cell beats a library's fixed cost for each column.
_FEW_ROWS = 64
#: Up to here, so does copying a frame of numbers into one matrix.
_FEW_CELLS = 200_000
_CELLS_PER_THREAD = 500_000


class Schema:
    """The names, kinds and category labels of the features.

    Parameters
    ----------
    names : ndarray of str objects, or None
        The column names, if the training data had any.
    kinds : ndarray of uint8
        The `Kind` of each column.
    categories : dict of int to ndarray
        The labels of each column of kind ``CATEGORY``, in the order of their codes.
    """

    def __init__(
        self,
        names: NDArray[np.object_] | None,
        kinds: NDArray[np.uint8],
        categories: Mapping[int, NDArray[Any]],
    ) -> None:
        self.names = names
        self.kinds = kinds
        self.categories = dict(categories)
        self.n_categories = np.full(len(kinds), NUMERIC, np.int32)
        for column, labels in categories.items():
            self.n_categories[column] = len(labels)
        self._names = None if names is None else names.tolist()
        self._encoders = {j: Categories(labels) for j, labels in categories.items()}
        # With the labels 0 to k - 1, a matrix of codes needs no translation.
        is_numbered = all(map(_counts_from_zero, categories.values()))
        self._arities = [(j, len(categories[j])) for j in categories if is_numbered]

    @cached_property
    def _has_times(self) -> bool:
        return bool(self.kinds.max(initial=0) >= Kind.DATE.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (self.names, self.kinds, self.categories)

    def read(self, X: Any, owner: str, n_jobs: int | None = None) -> Table:
        """Return new rows for the estimator named `owner`; sparse ones by rows."""
        X = open_features(X)
        n_rows, n_features = X.shape
        if self._names is not None or type(X) is not np.ndarray:
            check_names(X, self._names, owner)
        if n_features != len(self.kinds):
            raise ValueError(
                f"X has {n_features} features, but {owner} is expecting "
                f"{len(self.kinds)} features as input."
            )
        return Table(self._read_values(X, n_jobs), n_rows, self.n_categories)

    def _read_values(self, X: Any, n_jobs: int | None) -> Any:
        if not self._has_times:
            if _is_number_matrix(X) and not self._encoders:
                return read_numbers(X, "X")
            if self._arities and _is_matrix_of_codes(X, self._arities):
                return X
            if X.shape[0] <= _FEW_ROWS and not issparse(X):
                with suppress(TypeError, ValueError):  # Reported below, by column.
                    return self._read_cells(X)
            if not self._encoders and _is_number_matrix(X := _unframe_if_small(X)):
                return read_numbers(X, "X")
        sparse = _as_sparse(X)
        if sparse is None:
            return _map_columns(self._read_column, X, n_jobs)
        if not self._encoders and not self._has_times:
            return read_sparse(sparse, "csr")
        matrix, n_rows = read_sparse(sparse, "csc"), X.shape[0]
        codes = {
            j: self._read_column(j, stored_column(matrix, n_rows, j))
            for j in np.flatnonzero(self.kinds >= Kind.CATEGORY).tolist()
        }
        return replace_columns(matrix, n_rows, codes, "csr")

    def _read_cells(self, X: Any) -> Floats:
        if not isinstance(X, Frame) and X.dtype.kind in "mM":
            raise TypeError("As objects, times could pass for numbers.")
        cells = X.cells() if isinstance(X, Frame) else X.astype(object)
        if cells.shape != X.shape:
            raise TypeError("Some cells are lists.")
        for j, categories in self._encoders.items():
            cells[:, j] = list(map(categories.code_of, cells[:, j]))
        return read_numbers(cells, "X")

    def _read_column(self, j: int, column: Column) -> Floats:
        name = _describe(j, self._names)
        if self.n_categories[j] == 0:
            return np.full(len(column), np.nan, np.float32)
        if j in self._encoders:
            return self._encoders[j].encode(factorize(column, name))
        kind, fitted = kind_of(column), Kind(self.kinds[j])
        is_text = kind == Kind.CATEGORY and scale_of(fitted) == Kind.NUMBER
        if is_text or scale_of(kind) == scale_of(fitted):
            return read_ordered(column, kind, name)
        # A column of gaps alone has whatever type its library chose.
        if all(map(is_missing, factorize(column, name).used_labels())):
            return np.full(len(column), np.nan, np.float32)
        raise ValueError(
            f"The model was fitted with {DESCRIPTIONS[fitted]} in {name}, but it now "
            f"holds {DESCRIPTIONS[kind]}."
        )


class _Learned(NamedTuple):
    kind: Kind
    values: Floats
    labels: NDArray[Any] | None = None
    warning: str | None = None


def learn_schema(
    X: Any,
    categorical_features: Any = "from_dtype",
    weights: NDArray[np.float64] | None = None,
    n_jobs: int | None = None,
    keep_declared: bool = False,
    keep_rare: bool = False,
) -> tuple[Schema, Table]:
    """Return how training data is read, and the data itself; sparse data by columns.

    `weights` are checked ones. Labels found only in rows of zero weight are unseen.
    With `keep_declared`, a categorical type keeps its unused labels and its order.
    With `keep_rare`, a near-unique column keeps its rare labels.
    """
    X = open_features(X)
    n_rows, n_features = X.shape
    names = read_names(X)
    from_dtype = isinstance(categorical_features, str)
    listed = (
        {} if from_dtype else select_columns(categorical_features, n_features, names)
    )
    kinds = np.zeros(n_features, np.uint8)
    columns: dict[int, _Learned] = {}
    present = None if weights is None or weights.all() else weights > 0
    values: Any
    if not listed and _is_number_matrix(X := _unframe_if_small(X)):
        values = read_numbers(X, "X")
        if X.dtype == bool:
            kinds[:] = Kind.BOOLEAN
    elif all(listed.values()) and _is_matrix_of_codes(X, list(listed.items())):
        values = X
        for j, arity in listed.items():
            columns[j] = _Learned(Kind.CATEGORY, X[:, j], np.arange(arity or 0))
    elif (sparse := _as_sparse(X)) is not None:
        values = read_sparse(sparse, "csc")
        for j in listed:
            held = None if present is None else stored_presence(values, present, j)
            learner = _Learner(names, listed, present=held)
            columns[j] = learner.learn(j, stored_column(values, n_rows, j))
        if listed:
            codes = {j: column.values for j, column in columns.items()}
            values = replace_columns(values, n_rows, codes, "csc")
    else:
        is_frame = isinstance(X, Frame)
        learner = _Learner(
            names, listed, from_dtype, keep_declared, keep_rare, is_frame, present
        )
        columns = dict(enumerate(_map_columns(learner.learn, X, n_jobs)))
        values = [column.values for column in columns.values()]

    categories = {}
    for j, column in columns.items():
        kinds[j] = column.kind
        if column.labels is not None:
            categories[j] = column.labels
        if column.warning is not None:  # Here, because columns are read on threads.
            warnings.warn(column.warning, UserWarning, stacklevel=4)
    name_array = None if names is None else np.array(names, object)
    schema = Schema(name_array, kinds, categories)
    return schema, Table(values, n_rows, schema.n_categories)


class _Learner(NamedTuple):
    """Decides how each column of the training data is read."""

    names: list[str] | None
    listed: dict[int, int | None]
    from_dtype: bool = False
    keep_declared: bool = False
    keep_rare: bool = False
    is_frame: bool = False
    present: NDArray[np.bool_] | None = None

    def learn(self, j: int, column: Column) -> _Learned:
        name = _describe(j, self.names)
        if j in self.listed:
            return self._learn_labels(j, column, name)
        kind = kind_of(column)
        if kind != Kind.CATEGORY:
            return _Learned(kind, read_ordered(column, kind, name))
        if not self.from_dtype:
            return _Learned(Kind.NUMBER, read_ordered(column, kind, name))
        if not self.is_frame:  # An array has one type, so its text may be numbers.
            with suppress(TypeError, ValueError):
                return _Learned(Kind.NUMBER, read_ordered(column, kind, name))
        return self._learn_labels(j, column, name)

    def _learn_labels(self, j: int, column: Column, name: str) -> _Learned:
        factors, warning = factorize(column, name), None
        if arity := self.listed.get(j):
            categories, codes = numbered_categories(factors, arity, name)
        elif self.keep_declared and is_declared(column):
            categories, codes = declared_categories(factors)
        else:
            categories, codes = learn_categories(
                factors,
                self.present,
                name,
                keep_rare=self.keep_rare or j in self.listed,
            )
        is_text = self.from_dtype and not is_declared(column)
        if is_text and (example := find_disguised_number(factors.labels)) is not None:
            warning = (
                f"Most values in {name} look like numbers, but it is text, such as "
                f"{example!r}, so they are read as unordered categories. Convert it to "
                "numbers (see the decimal, thousands and na_values options of "
                "pandas.read_csv), or to a categorical type if it is one."
            )
        return _Learned(Kind.CATEGORY, codes, categories.labels, warning)


def _is_number_matrix(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype.kind in "fiubc"


def _counts_from_zero(labels: NDArray[Any]) -> bool:
    return labels.dtype != object and np.array_equal(labels, np.arange(len(labels)))


def _is_matrix_of_codes(X: Any, arities: list[Any]) -> bool:
    """Whether kernels can read `X` as it is, given each (column, arity)."""
    return (
        type(X) is np.ndarray
        and X.dtype in (np.float32, np.float64)
        and X.flags.aligned
        and holds_codes(X, np.array(arities, np.int32).reshape(-1, 2))
    )


def _unframe_if_small(X: Any) -> Any:
    is_small = isinstance(X, Frame) and X.shape[0] * X.shape[1] <= _FEW_CELLS
    matrix = X.numbers() if is_small else None
    return X if matrix is None else matrix


def _as_sparse(X: Any) -> Any:
    if isinstance(X, Frame):
        return X.as_sparse()
    return X if issparse(X) else None


def _map_columns(
    function: Callable[[int, Column], Result], X: Any, n_jobs: int | None
) -> list[Result]:
    columns = X.columns() if isinstance(X, Frame) else list(X.T)
    n_threads = count_threads(n_jobs, X.shape[0] * X.shape[1], _CELLS_PER_THREAD)
    return map_threads(lambda task: function(*task), enumerate(columns), n_threads)


def _describe(j: int, names: list[str] | None) -> str:
    return f"column {j if names is None else names[j]!r} of X"
