"""The calls of `calls.rs`, made from Python."""

from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
import pandas as pd

import fidcheck


def time(name: str, file: str, command: Callable[[fidcheck.Derivation], fidcheck.Report]) -> None:
    """The least time of as many calls as three seconds allow."""
    start, least = perf_counter(), float("inf")
    while (before := perf_counter()) < start + 3:
        command(fidcheck.load(file))
        least = min(least, perf_counter() - before)
    print(f"{name:24} {1e3 * least:9.3f} ms")


time("derive, small", "exponential-scale", fidcheck.Derivation.derive)
time("derive, large", "weibull", fidcheck.Derivation.derive)
time("check", "exponential-scale", fidcheck.Derivation.check)
for reps in [100, 1_000_000]:
    time(f"simulate, {reps}", "exponential-scale", partial(fidcheck.Derivation.simulate, reps=reps))
for rows in [10, 1_000_000]:
    data = pd.DataFrame({"x": -np.log((np.arange(rows) + 0.5) / rows)})
    time(f"fit, {rows}", "exponential-scale", partial(fidcheck.Derivation.fit, data=data))
