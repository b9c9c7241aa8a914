# Build with `deconbook build`, which executes the chapters and writes the generated pages before Jupyter Book runs.
title: deconbook
author: the deconbook contributors
only_build_toc_files: true

execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

bibtex_bibfiles: [book/references.bib]

html:
  favicon: book/static/favicon.svg

sphinx:
  config:
    # Jupyter Book's own list, less what this book does not use: Thebe leaves a script error on every page.
    extensions:
      - deconbook.runner.formulas
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxarg.ext
      - sphinxcontrib.bibtex
    autodoc_member_order: bysource
    autodoc_typehints: description
    autodoc_typehints_description_target: documented
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    default_role: literal
    html_copy_source: false
    html_css_files: [page.css, book.css]
    html_show_copyright: false
    html_static_path: [book/static]
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
    myst_heading_anchors: 3
    # A docstring's Returns is a sentence, not a type.
    napoleon_custom_sections: [Returns]
    napoleon_use_ivar: true
    nb_code_prompt_hide: Hide code
    nb_code_prompt_show: Show code
    python_use_unqualified_type_names: true
    smartquotes: false
    toc_object_entries_show_parents: hide
    suppress_warnings: [myst.domains]
