"""Sphinx builds the manual, and the API reference from the docstrings."""

import re
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

project = "kernelcore"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 2
default_role = "literal"
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": True}
autodoc_member_order = "groupwise"
autodoc_docstring_signature = False
autodoc_typehints = "none"
html_show_copyright = False


def is_skipped(app: Sphinx, what: str, name: str, member: Any, skip: bool, options: Any) -> bool:
    """What comes from scikit-learn and SciPy is in their manuals; attributes are in the prose."""
    code = member.fget if isinstance(member, property) else member
    return skip or not (getattr(code, "__module__", None) or "").startswith("kernelcore")


def as_plain_text(
    app: Sphinx, what: str, name: str, member: Any, options: Any, lines: list[str]
) -> None:
    """Docstrings hold formulas such as |x - z|, whose signs are markup to Sphinx."""
    if not any(lines):
        getLogger(__name__).warning("%s has no docstring", name)
    parts = re.split(r"(`[^`]*`)", "\n".join(lines))
    parts[::2] = [re.sub(r"[|*_]", r"\\\g<0>", part) for part in parts[::2]]
    lines[:] = "".join(parts).split("\n")


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", is_skipped)
    app.connect("autodoc-process-docstring", as_plain_text)
