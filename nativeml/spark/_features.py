"""Takes features out of a Spark frame, and gives them the form of a local X."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql
from scipy import sparse

#: A double holds every value of these types.
_DOUBLES = (
    types.DoubleType,
    types.FloatType,
    types.IntegerType,
    types.ShortType,
    types.ByteType,
)
#: Spark sends so many columns faster as one array, which has a cost for each row.
_FEWEST_PACKED = 12


def field_of(frame: DataFrame, name: str) -> types.StructField:
    if not isinstance(name, str):
        raise TypeError(f"Give a column by its name, not as {name!r}.")
    if name not in frame.schema.names:
        raise ValueError(f"There is no column {name!r} among {frame.columns}.")
    return frame.schema[name]


def column(name: str) -> Column:
    """Quoted, or Spark would read a dot in `name` as the way into a struct."""
    return sql.col("`" + name.replace("`", "``") + "`")


def is_vector(kind: types.DataType) -> bool:
    if isinstance(kind, types.ArrayType):
        return isinstance(kind.elementType, types.NumericType)
    return isinstance(kind, types.UserDefinedType) and kind.simpleString() == "vector"


class NamedColumns:
    """Plain columns, read without their names as a matrix or else a dataframe."""

    def __init__(self, fields: list[types.StructField]) -> None:
        self.names = [field.name for field in fields]
        self.kinds = [field.dataType for field in fields]
        for name, kind in zip(self.names, self.kinds, strict=True):
            if not isinstance(kind, types.AtomicType | types.NullType):
                raise TypeError(
                    f"Column {name!r} has the type {kind.simpleString()}. Features "
                    "must be plain columns, or one column of vectors alone."
                )
            if self.names.count(name) > 1:
                raise ValueError(f"features lists {name!r} more than once.")
        is_number = np.array([isinstance(kind, _DOUBLES) for kind in self.kinds])
        self._numbers = np.flatnonzero(is_number).tolist()
        self._others = np.flatnonzero(~is_number).tolist()
        self._packs = len(self._numbers) >= _FEWEST_PACKED

    def select(self) -> list[Column]:
        numbers = [column(self.names[j]).cast("double") for j in self._numbers]
        others = [column(self.names[j]) for j in self._others]
        return [sql.array(*numbers), *others] if self._packs else numbers + others

    def read(self, arrays: Sequence[pa.Array]) -> Any:
        n_arrays = 1 if self._packs else len(self._numbers)
        if self._packs:
            numbers = _doubles(arrays[0]).reshape(-1, len(self._numbers)).T
        else:
            numbers = np.array(
                [array.to_numpy(zero_copy_only=False) for array in arrays[:n_arrays]]
            )
        if not self._others:
            return numbers.T
        others = map(pd.arrays.ArrowExtensionArray, arrays[n_arrays:])
        columns = zip(self._numbers + self._others, [*numbers, *others], strict=True)
        return pd.DataFrame(dict(sorted(columns, key=itemgetter(0))), copy=False)

    def feature(self, position: int) -> tuple[Column, types.DataType]:
        return column(self.names[position]), self.kinds[position]


class VectorColumn:
    """One column of vectors or arrays, read as a matrix. A null is a row of gaps."""

    def __init__(self, field: types.StructField, length: int | None) -> None:
        self.name = field.name
        self.length = length
        self._is_array = isinstance(field.dataType, types.ArrayType)
        attributes = field.metadata.get("ml_attr", {}).get("attrs", {})
        #: The number of categories of each entry that Spark's metadata calls nominal.
        self.arities = {
            entry["idx"]: entry.get("num_vals") or len(entry["vals"])
            for entry in attributes.get("nominal", ())
            if entry.get("num_vals") or entry.get("vals")
        }

    def select(self) -> list[Column]:
        """The stored values; then their positions and the length, if it is sparse."""
        if self._is_array:
            return [column(self.name).cast("array<double>")]
        parts = sql.unwrap_udt(column(self.name))
        # Spark takes quadratic time to write a run of null arrays to Arrow.
        positions = sql.coalesce(parts["indices"], sql.array().cast("array<int>"))
        return [parts["values"], positions, parts["size"]]

    def read(self, arrays: Sequence[pa.Array]) -> Any:
        values, *sparse_parts = arrays
        lengths = pc.list_value_length(values)
        if sparse_parts:
            lengths = pc.coalesce(sparse_parts[1], lengths)
        found = lengths.drop_null().unique().to_pylist()
        length = self.length or max(found, default=1)
        for other in set(found) - {length}:
            raise ValueError(
                f"Column {self.name!r} has a vector of length {other}, where one of "
                f"length {length} was expected."
            )
        if values.null_count:
            values = values.fill_null(pa.scalar([np.nan] * length, values.type))
        shape = len(values), length
        if not sparse_parts or sparse_parts[1].null_count == len(values):
            return _doubles(values).reshape(shape)

        positions, sizes = sparse_parts
        counts = pc.list_value_length(values).to_numpy()
        starts = np.r_[0, counts.cumsum()]
        indices = np.arange(starts[-1]) - starts[:-1].repeat(counts)
        is_listed = sizes.is_valid().to_numpy(zero_copy_only=False).repeat(counts)
        indices[is_listed] = positions.flatten().to_numpy()
        return sparse.csr_array((_doubles(values), indices, starts), shape)

    def feature(self, position: int) -> tuple[Column, types.DataType]:
        vectors = column(self.name)
        values = vectors if self._is_array else vector_to_array(vectors)
        return sql.get(values, position), types.DoubleType()


Features: TypeAlias = NamedColumns | VectorColumn


def find_features(
    frame: DataFrame, names: str | Sequence[str], length: int | None = None
) -> Features:
    """`length` is that of the vectors, if there are any and it is known."""
    listed = [names] if isinstance(names, str) else list(names)
    if not listed:
        raise ValueError("features must name at least one column.")
    fields = [field_of(frame, name) for name in listed]
    if len(fields) == 1 and is_vector(fields[0].dataType):
        return VectorColumn(fields[0], length)
    return NamedColumns(fields)


def with_names(X: Any, names: Any) -> Any:
    """Name the columns of what `read` gave, unless it is sparse."""
    if names is None or sparse.issparse(X):
        return X
    return pd.DataFrame(X, copy=False).set_axis(names, axis=1)


def _doubles(lists: pa.Array) -> Any:
    return lists.flatten().to_numpy(zero_copy_only=False)
