"""Data frames, in and out. pandas is imported when first needed, so that the command starts quickly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = tuple[list[str], Callable[[int], object]]


def frame_in(data: Any) -> Frame:
    """The headings, and a function from an index to that column's cells."""
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return list(map(str, data.columns.tolist())), lambda index: _cells(data.iloc[:, index])
    if not isinstance(data, Mapping):
        names = getattr(data, "column_names", None) or getattr(data, "columns", None)
        data = {name: data[name] for name in names} if names else {getattr(data, "name", None) or "values": data}
    columns = list(data.values())
    return list(map(str, data)), lambda index: _cells(pd.Series(columns[index], copy=False))


def _cells(column: pd.Series[Any]) -> object:
    """Floats, or else texts for the library to read."""
    kind = column.dtype.kind
    if kind in "fbiu":
        numbers = column.to_numpy(dtype=float)
        # Long codes may differ in digits that a float does not keep.
        if kind in "fb" or not (abs(numbers) >= 2**53).any():
            return numbers
    return ["" if is_missing else str(cell) for cell, is_missing in zip(column.tolist(), column.isna(), strict=True)]


def frame_out(columns: dict[str, list[Any]]) -> pd.DataFrame:
    """A column of nulls is one of floats, as when read from CSV."""
    import pandas as pd

    empty = {name: float for name, cells in columns.items() if all(cell is None for cell in cells)}
    return pd.DataFrame({name: pd.Series(cells, dtype=empty.get(name)) for name, cells in columns.items()})
