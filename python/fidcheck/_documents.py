"""Figures and pages, which show themselves in a notebook."""

import html

from . import _native
from ._options import Path


class Plot:
    """A figure. `svg` is its text."""

    def __init__(self, svg: str) -> None:
        self.svg = svg

    def save(self, path: Path) -> None:
        """Writes the SVG file."""
        _native.write(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg


class Page:
    """One self-contained page with the verdict, the plots and the formulas. `html` is its text."""

    def __init__(self, html: str) -> None:
        self.html = html

    def save(self, path: Path) -> None:
        """Writes the HTML file."""
        _native.write(path, self.html)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 50em; border: 0"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'
