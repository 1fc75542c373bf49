"""What every report is made of: one offline page, with its figures inside it."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

WIDTH = 9.6
"""Of a figure that fills the page, in inches."""

# The style is global, and a cluster's worker may have several threads.
_ONE_AT_A_TIME = threading.Lock()
_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "font.size": 9,
    "svg.hashsalt": "neurokoop",
    "svg.fonttype": "none",
    "font.family": "sans-serif",
}


def picture(draw: Callable[[Figure], object], width: float, height: float) -> str:
    """The figure that ``draw`` makes, as an address for an image; sizes are in inches."""
    with _ONE_AT_A_TIME, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that have the glyphs which ours lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, svg = Figure((width, height), layout="constrained"), io.BytesIO()
        draw(figure)
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def render(template: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neurokoop.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(content)
