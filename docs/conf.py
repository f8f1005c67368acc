"""Settings for Sphinx, which renders these pages and the docstrings as a site. `.ci/docs` builds it."""

from typing import Any

from sphinx.application import Sphinx

import exactfit

project = "exactfit"
release = exactfit.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
myst_heading_anchors = 3  # so that a link to a heading is written as in plain Markdown, and is checked

default_role = "py:obj"  # a name between single backticks in a docstring links to its entry
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types, with their shapes
add_module_names = False
numpydoc_show_class_members = False  # autodoc already lists the methods
toc_object_entries_show_parents = "hide"

smartquotes = False  # a string such as "precomputed" must be typed as it is shown
html_theme = "furo"
html_title = f"exactfit {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False

# What the searches ask of a shape or a family. Users have no need of these.
INTERNAL = {
    *("at", "best_radii", "by_part", "cover", "guesses", "least_log_volume", "local_locator", "locate", "locator"),
    *("moved", "nearest", "nearest_within", "outer_radius", "points_at", "refined", "speeds"),
    *("loss_bound", "quantization_bound", "radii_in"),
}


def is_skipped(app: Sphinx, kind: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """Methods that come from scikit-learn or from Python's own types are left to their own manuals."""
    home = getattr(member, "__module__", None) or ""
    is_foreign = callable(member) and not home.startswith("exactfit")
    return skip or is_foreign or name in INTERNAL


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", is_skipped)
