"""How Sphinx builds this folder: ``make docs``."""

import sk_textgraph

project = "sk_textgraph"
release = sk_textgraph.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
html_theme = "furo"
myst_heading_anchors = 3
numpydoc_show_class_members = False
autodoc_typehints = "none"  # the docstrings give the types
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator",
    # scikit-learn's own docstrings for these link to pages of its manual.
    "exclude-members": (
        "get_metadata_routing,set_fit_request,set_partial_fit_request,set_score_request,"
        "set_output,score"
    ),
}
