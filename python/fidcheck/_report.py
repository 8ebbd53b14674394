"""The result of a command."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Any, SupportsFloat

from . import _native
from ._documents import Plot
from ._frames import frame_out
from ._options import Path, pairs

if TYPE_CHECKING:
    import pandas as pd
    from sympy import Expr


def _module(script: str) -> ModuleType:
    module = ModuleType("formulas")
    exec(script, vars(module))  # noqa: S102  (the library writes it, with users' text only in string literals)
    return module


class Report:
    """What a command found. It prints as the command's table, and shows its tables and formulas in a notebook."""

    def __init__(self, native: _native.Report) -> None:
        self._native = native

    @property
    def status(self) -> str:
        """`done`, `inconclusive` or `refuted`."""
        return self._native.status

    @property
    def notes(self) -> list[str]:
        """What was skipped or could not be done, and why."""
        return self._native.notes

    @property
    def solved(self) -> str | None:
        """After `solve` has found a member: the derivation's text with it added, for `loads`."""
        return self._native.solved

    @cached_property
    def _columns(self) -> Any:
        return json.loads(self._native.render("columns"))

    @property
    def results(self) -> pd.DataFrame:
        """The numbers, a row each, with a column for every parameter and every swept name."""
        return frame_out(self._columns["results"])

    @property
    def candidates(self) -> pd.DataFrame:
        """Each candidate's order of matching, with its reason."""
        return frame_out(self._columns["candidates"])

    @property
    def comparisons(self) -> pd.DataFrame:
        """The outcome of each `expect`, and of `against`."""
        return frame_out(self._columns["comparisons"])

    def formula(
        self,
        quantity: str,
        candidate: str | None = None,
        interest: str | None = None,
        *,
        set: Mapping[str, SupportsFloat] | None = None,
    ) -> Expr:
        """A formula as a SymPy expression, such as `delta2`, `jacobian` or `information_mu_sigma`.

        The candidate may be left out if there is only one, and the interest is by default the first.
        `set` picks the constants' values where a sweep gave several formulas.
        """
        script = self._native.formula(quantity, candidate, interest, pairs("set", set or {}))
        (formula,) = _module(script).model.values()
        return formula

    @cached_property
    def sympy(self) -> ModuleType:
        """The SymPy export as a module: the symbols by name, and `evaluate` if a formula has an integral or a mean."""
        return _module(self.to_sympy())

    def plot(self) -> Plot:
        """The figure that the command's `--plot` draws."""
        return Plot(self._native.render("svg"))

    def save(self, path: Path) -> None:
        """Writes the report as JSON, for `read`. A path that ends in `.csv` or `.tex` gets that format instead."""
        form = {".csv": "csv", ".tex": "latex"}.get(os.path.splitext(path)[1].lower(), "json")
        _native.write(path, self._native.render(form))

    def to_json(self) -> str:
        """The whole report, as the command writes it."""
        return self._native.render("json")

    def to_csv(self) -> str:
        """The results, as the command writes them."""
        return self._native.render("csv")

    def to_latex(self) -> str:
        """The formulas and the tables, as a fragment for a paper."""
        return self._native.render("latex")

    def to_sympy(self) -> str:
        """The formulas as the text of a Python module."""
        return self._native.render("sympy")

    def to_r(self) -> str:
        """The formulas as an R script."""
        return self._native.render("r")

    def __repr__(self) -> str:
        return self._native.render("table").rstrip()

    def _repr_html_(self) -> str:
        return self._native.render("html")

    def __reduce__(self) -> tuple[Callable[..., Report], tuple[str, str | None]]:
        return _from_json, (self.to_json(), self.solved)


def _from_json(text: str, solved: str | None) -> Report:
    return Report(_native.Report.from_json(text, solved))


def read(path: Path) -> Report:
    """Reads a report that was saved as JSON, with its formulas."""
    return Report(_native.Report.read(path))


def merge(paths: Iterable[Path]) -> Report:
    """Joins the saved shards of a `simulate` run, or those in a folder, into the report that a single run gives."""
    return Report(_native.Report.merge([paths] if isinstance(paths, str | os.PathLike) else list(paths)))
