"""How Sphinx builds the manual: make docs"""

from epidg import __version__

project = "epidg"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 3
default_role = "code"  # the docstrings put code in single backticks
html_theme = "furo"
html_show_copyright = False
