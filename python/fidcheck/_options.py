"""Keywords as the texts that the command's flags would have, so that one parser reads both."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat, TypeAlias, TypedDict

from ._frames import frame_in

if TYPE_CHECKING:
    import pandas as pd

Path: TypeAlias = str | os.PathLike[str]
Values: TypeAlias = SupportsFloat | str | Iterable[SupportsFloat | str]
Names: TypeAlias = str | Iterable[str]
Rows: TypeAlias = "pd.DataFrame | Mapping[str, Any] | Iterable[float] | Path"
Pairs: TypeAlias = list[tuple[str, str]]


class Choices(TypedDict, total=False):
    """The keywords of every command."""

    at: Values | None
    set: Mapping[str, Values] | None
    candidate: Names | None
    interest: Names | None
    column: Mapping[str, str | int] | None
    decimal: Literal["point", "comma"] | None
    threads: int | None


class Scope(Choices, total=False):
    """Those of every command but `fit`."""

    design: Rows | None


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def _each(value: Any) -> list[str]:
    return list(map(str, value)) if _is_list(value) else [str(value)]


def _text(value: object) -> str:
    """A list keeps its last comma, so that even one value is a sweep."""
    return "".join(f"{item}," for item in _each(value)) if _is_list(value) else str(value)


def pairs(key: str, mapping: object) -> Pairs:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"`{key}` takes a dict, not {type(mapping).__name__}")
    if key == "where":
        return [(str(name), item) for name, value in mapping.items() for item in _each(value) or [_text(value)]]
    return [(str(name), _text(value)) for name, value in mapping.items()]


class Options:
    """What the native half reads. `shared` may hold only the keywords of `kind`, and `own` are the command's."""

    def __init__(self, shared: Mapping[str, object], kind: type = Scope, /, **own: Any) -> None:
        for key in shared.keys() - kind.__annotations__.keys():
            raise TypeError(f"there is no keyword `{key}` here")
        given = {key: value for key, value in {**shared, **own}.items() if value is not None}
        rows = given.pop("data", given.pop("design", None))
        self.rows = rows if rows is None or isinstance(rows, str | os.PathLike) else frame_in(rows)
        self.checkpoint = given.pop("checkpoint", None)
        self.names = {key: _each(given.pop(key)) for key in ("candidate", "interest") if key in given}
        self.pairs = {key: pairs(key, given.pop(key)) for key in ("set", "column", "where", "stat") if key in given}
        self.texts = {key: _text(value) for key, value in given.items()}
