title: "hepnb: machine learning for particle identification"
author: The hepnb developers
copyright: "2027"
only_build_toc_files: true

# `hepnb build` executes the notebooks with papermill before rendering.
execute:
  execute_notebooks: "off"
  stderr_output: remove

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

html:
  home_page_in_navbar: true

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    html_static_path: [book/static]
    html_css_files: [hepnb.css]
    default_role: code
    autodoc_typehints: none
    myst_heading_anchors: 3
    nb_merge_streams: true
    html_theme_options:
      use_download_button: true
      launch_buttons: {}
      navbar_persistent: []  # The side bar has the search field.
