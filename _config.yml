title: Predicting the strength of geopolymer concrete
author: the gpc-nb developers
copyright: "2027"
exclude_patterns: [_findings.md, _parameters.md, _columns.md, _artifacts.md, _explorer.md]
bibtex_bibfiles: [references.bib]

execute:
  execute_notebooks: "off"  # papermill has run them

latex:
  use_jupyterbook_latex: false  # the book is HTML only, and this extension calls a deprecated docutils API

parse:
  myst_enable_extensions: [deflist, dollarmath]

sphinx:
  config:
    # In place of Jupyter Book's own list, whose sphinx_thebe raises a script error on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinxcontrib.bibtex
    html_context: {default_mode: auto}
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    html_copy_source: false
    smartquotes: false  # so that a setting or a header can be copied from a page
    nb_output_stderr: remove
    nb_code_prompt_show: Show the code
    autodoc_mock_imports: [torch, xgboost]  # slow to load, and not needed for our docstrings
    autodoc_typehints: none
    autodoc_member_order: bysource
    myst_heading_anchors: 3
    html_theme_options:
      use_download_button: false
      navbar_persistent: []  # or a second search box takes a bar of its own
      home_page_in_toc: true
