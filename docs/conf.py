"""Sphinx's settings. `make docs` builds the site, and any warning fails it."""

import dredist

project = "dredist"
release = dredist.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
myst_heading_anchors = 3

autodoc_typehints = "none"
autosummary_generate = ["_templates/api.rst"]
autosummary_ignore_module_all = False
default_role = "literal"
numpydoc_show_class_members = False

html_theme = "pydata_sphinx_theme"
html_title = f"dredist {release}"
html_show_copyright = False
html_theme_options = {"navbar_center": [], "secondary_sidebar_items": ["page-toc"]}
html_sidebars = {"**": ["contents"]}
