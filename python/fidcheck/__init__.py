"""Derive the coverage expansion of generalized fiducial distributions, and check it against measured coverage.

>>> import fidcheck
>>> model = fidcheck.load("exponential-scale")
>>> model.derive().formula("delta2", "flat")
-1/3
>>> model.check(candidate="flat").status
'done'
"""

from . import _native
from ._derivation import Derivation, builtins, load, loads
from ._documents import Page, Plot
from ._error import Error
from ._report import Report, merge, read

__version__ = _native.VERSION
__all__ = ["Derivation", "Error", "Page", "Plot", "Report", "builtins", "load", "loads", "merge", "read"]
