# `make docs` builds the manual into site/. docs/hooks.py gathers its pages and its menu.
site_name: nested-models
strict: true
use_directory_urls: false
hooks: [docs/hooks.py]
watch: [README.md, CONTRIBUTING.md, nested_models]
extra_css: [docs/site.css]

theme:
  name: readthedocs
  highlightjs: false  # It would come from the network.
  navigation_depth: 2

not_in_nav: |
  /*/**
  !/docs/**/*.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            allow_inspection: false
            docstring_section_style: list
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
