"""A derivation file, with the commands as its methods."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Literal, SupportsFloat, Unpack

from . import _native
from ._documents import Page
from ._options import Choices, Names, Options, Path, Rows, Scope, Values
from ._report import Report, read


class Derivation:
    """A model and its candidates, from `load` or `loads`. It keeps what it has derived between calls.

    Every command takes these keywords. Values are a number, a sequence, or a text such as `"0.5:2:0.25"`.

        at: Values of the first parameter, in place of the study's. In `fit`, where to give H of the first interest.
        set: The values of later parameters, constants and unknowns, by name. Every combination is run.
        candidate, interest: Only these, by name.
        design: The covariates, in place of the file's: a data frame, a dict of columns, or a path. Not in `fit`.
        column: For columns of the model, their names or numbers in the data or the design.
        decimal: `"point"` or `"comma"`, where a file leaves that open.
        threads: By default one for each core. Results do not depend on it.
    """

    def __init__(self, native: _native.Derivation, name: str) -> None:
        self._native, self._name = native, name

    @property
    def title(self) -> str:
        """The file's title, or else its name."""
        return self._native.title

    @property
    def text(self) -> str:
        """The file's text."""
        return self._native.text

    def derive(self, *, order: int = 2, against: Report | Path | None = None, **scope: Unpack[Scope]) -> Report:
        """The information, and each candidate's J, Δs and order of matching.

        Args:
            order: 3 adds Δ3a, Δ3b and the n from which coverage is near enough.
            against: An earlier report, with whose formulas these are compared as mathematics.
        """
        saved = against if against is None or isinstance(against, Report) else read(against)
        return Report(self._native.derive(Options(scope, order=order), saved._native if saved else None))

    def check(
        self,
        *,
        order: int = 2,
        precision: float | None = None,
        reps: float | None = None,
        seed: int | None = None,
        **scope: Unpack[Scope],
    ) -> Report:
        """Derives the Δs, measures them from coverage, and gives a verdict on each.

        Ctrl-C prints what is finished, and the `KeyboardInterrupt` has it as `report`.

        Args:
            order: 3 adds Δ3a and Δ3b.
            precision: The standard error of every Δ at which to stop. By default 0.01.
            reps: The most replicates to spend at each point. Running out is inconclusive.
            seed: By default 1.
        """
        try:
            return Report(self._native.check(Options(scope, order=order, precision=precision, reps=reps, seed=seed)))
        except KeyboardInterrupt as interruption:
            if finished := vars(interruption).pop("_finished", None):
                print(vars(interruption).setdefault("report", Report(finished)))
            raise

    def solve(self, *, order: int = 1, **scope: Unpack[Scope]) -> Report:
        """Solves Δ1 = 0 for one candidate, and with `order=2` also Δ2 = 0. The report's `solved` has a member."""
        return Report(self._native.solve(Options(scope, order=order)))

    def simulate(
        self,
        *,
        n: Values | None = None,
        levels: Values | None = None,
        measure: Names | None = None,
        exact: bool = False,
        reps: float | None = None,
        seed: int | None = None,
        shard: tuple[int, int] | None = None,
        checkpoint: Path | None = None,
        **scope: Unpack[Scope],
    ) -> Report:
        """Measures coverage, the intervals' mean length and the median's error.

        Args:
            n: Sample sizes, in place of the study's.
            levels: One-sided levels. Each is also an end of an equal-tailed interval.
            measure: Some of `coverage`, `length` and `median`.
            exact: Integrate or sum instead of sampling.
            reps: The replicates at each point and sample size. By default 100,000.
            seed: By default 1.
            shard: Run only part i of N, counted from 1. Save each report for `merge`.
            checkpoint: Save progress in this file, and resume from it.
        """
        study = {"n": n, "levels": levels, "measure": measure, "exact": bool(exact), "reps": reps, "seed": seed}
        return Report(self._native.simulate(Options(scope, **study, shard=shard, checkpoint=checkpoint)))

    def fit(
        self,
        data: Rows | None = None,
        *,
        confidence: Values | None = None,
        levels: Values | None = None,
        where: Mapping[str, object] | None = None,
        drop_missing: bool = False,
        stat: Mapping[str, SupportsFloat] | None = None,
        n: int | None = None,
        **choices: Unpack[Choices],
    ) -> Report:
        """The MLE, and each candidate's quantiles, for one data set.

        Args:
            data: A data frame, a dict of columns, or a path. For a model of one column, also just its values.
            confidence: The sizes of two-sided intervals, such as 0.95.
            levels: One-sided levels instead.
            where: Only the rows with this value, or one of these values, in each of these columns.
            drop_missing: Leave out the rows that lack a value which the model needs, and say how many.
            stat, n: The values of sufficient statistics and the sample size, in place of the data.
        """
        rows = {"data": data, "where": where, "drop_missing": bool(drop_missing), "stat": stat, "size": n}
        return Report(self._native.fit(Options(choices, Choices, **rows, confidence=confidence, levels=levels)))

    def export(self, to: Literal["sympy", "r", "latex", "json"], *, order: int = 2, **scope: Unpack[Scope]) -> str:
        """The text that the command's `export` writes."""
        return self._native.formulas(Options(scope, order=order)).render("equations" if to == "latex" else to)

    def report(
        self,
        *,
        order: int = 2,
        precision: float | None = None,
        reps: float | None = None,
        seed: int | None = None,
        **scope: Unpack[Scope],
    ) -> Page:
        """One page with the verdict, the plots and the formulas. The keywords are those of `check`."""
        effort = {"order": order, "precision": precision, "reps": reps, "seed": seed}
        keywords = ", ".join(f"{key}={value!r}" for key, value in {**scope, **effort}.items() if value is not None)
        return Page(self._native.page(Options(scope, **effort), f"fidcheck.load({self._name!r}).report({keywords})"))

    def __repr__(self) -> str:
        return f"<fidcheck.Derivation {self.title!r}>"

    def __reduce__(self) -> tuple[Callable[..., Derivation], tuple[str, str]]:
        return loads, (self.text, self._name)


def load(file: Path) -> Derivation:
    """Reads a derivation file, or the built-in of that name."""
    return Derivation(_native.Derivation.open(os.fspath(file)), os.fspath(file))


def loads(text: str, name: str = "model.toml") -> Derivation:
    """Reads a derivation from its text. The `name` is used in messages."""
    return Derivation(_native.Derivation.from_text(name, text), name)


def builtins() -> dict[str, str]:
    """The title of each built-in derivation, by its name."""
    return dict(_native.builtins())
