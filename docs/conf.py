"""Sphinx's settings. The pages are plain Markdown, and the site needs no network."""

import logging
import re
from importlib.metadata import version as installed_version
from inspect import Parameter, Signature
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.ext.napoleon import NumpyDocstring
from sphinx_gallery.sorting import ExplicitOrder

from neurokoop.settings import Settings

HERE = Path(__file__).parent
# The others train networks or need real recordings, and are shown without being run.
QUICK_EXAMPLES = [
    "building.py",
    "cohort_modes.py",
    "nlsa_rhythms.py",
    "havok_lorenz.py",
    "memory_controls.py",
    "harmonic.py",
    "ten_oscillators.py",
]
EXAMPLES = sorted(path.name for path in HERE.parent.glob("examples/*.py"))

# The theme turns on every logger, and JAX would list each device that it does not find.
logging.getLogger("jax").setLevel(logging.WARNING)

project = html_title = "neurokoop"
release = installed_version("neurokoop")
extensions = [
    "cyclopts.ext.sphinx",
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
smartquotes = False  # They would turn the hyphens of a flag into a dash.

html_theme = "furo"
html_show_copyright = html_show_sourcelink = False
html_theme_options = {"light_css_variables": {"code-font-size": "0.735rem"}}  # Fits 100 columns.
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_default_options = {"undoc-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": "|".join(map(re.escape, QUICK_EXAMPLES)),
    "ignore_pattern": r"beside\.py|anaesthesia_data\.py|figures",
    "within_subsection_order": ExplicitOrder(QUICK_EXAMPLES + EXAMPLES),
    "default_thumb_file": str(HERE / "_static" / "not_run.png"),
    "capture_repr": (),
    "download_all_examples": False,
    "notebook_extensions": set(),
    "min_reported_time": 0.01,
    "show_signature": False,
    "write_computation_times": False,
}


def relink(text):
    """Point links to files of the repository at the pages that are made from them."""
    text = re.sub(r"\]\((?:\.\./)?examples/README\.rst\)", "](/gallery/index.rst)", text)
    text = re.sub(r"\]\((?:\.\./)?examples/(\w+)\.py\)", r"](/gallery/\1.rst)", text)
    return text.replace("](../README.md", "](/index.md").replace(
        "](CHANGELOG.md", "](/changelog.md"
    )


def relink_source(app, *names_and_source):
    source = names_and_source[-1]
    source[0] = relink(source[0])


def is_settings(thing):
    return isinstance(thing, type) and issubclass(thing, Settings)


def fields_of(settings):
    """Those that may be given without their names come first."""
    return {name: settings.model_fields[name] for name in settings.positional} | dict(
        settings.model_fields
    )


def settings_signature(app, what, name, thing, options, signature, returns):
    if not is_settings(thing):
        return None
    parameters = [
        Parameter(
            setting,
            Parameter.POSITIONAL_OR_KEYWORD
            if setting in thing.positional
            else Parameter.KEYWORD_ONLY,
            default=Parameter.empty
            if field.is_required()
            else field.get_default(call_default_factory=True),
        )
        for setting, field in fields_of(thing).items()
    ]
    return str(Signature(parameters)), None


def settings_docstring(app, what, name, thing, options, lines):
    """Each setting's own docstring, which is also its flag's help."""
    if is_settings(thing):
        described = [
            f":param {setting}: {thing.meaning_of(setting)}"
            for setting in fields_of(thing)
            if thing.meaning_of(setting)
        ]
        at = lines.index(".. rubric:: Examples") if ".. rubric:: Examples" in lines else len(lines)
        lines[at:at] = ["", *described, ""]


def numpy_docstring(app, what, name, thing, options, lines):
    """As an extension, napoleon would read all before a property's first colon as its type."""
    if what not in ("attribute", "property"):
        lines[:] = NumpyDocstring(lines).lines()


def write_math(translator, node):
    """As MathML, which browsers draw without a script."""
    block = isinstance(node, nodes.math_block)
    markup = convert(node.astext(), display="block" if block else "inline")
    if "\\" in markup:
        raise ValueError(f"latex2mathml does not know a command in {node.astext()}")
    translator.body.append(f'<div class="equation">{markup}</div>' if block else markup)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (write_math, None), (write_math, None))
    app.connect("source-read", relink_source)
    app.connect("include-read", relink_source)
    app.connect("autodoc-process-signature", settings_signature)
    app.connect("autodoc-process-docstring", numpy_docstring)
    app.connect("autodoc-process-docstring", settings_docstring)
