site_name: smoothjax
docs_dir: .  # so that the README is the front page, and links work as they do in the repository
site_dir: build/site
use_directory_urls: false
strict: true
exclude_docs: |
  *
  !*/
  !/README.md
  !/CHANGELOG.md
  !/docs/**
  !/examples/*.py
  !/figures/*.png
  !/assets/**
  !/search/**
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false  # the pages then load nothing from the network
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [docs/style.css]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - same-dir
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start:
      - Overview: README.md
      - docs/tutorial.md
      - docs/choosing.md
      - docs/gallery.md
      - docs/faq.md
  - Verify a bound:
      - docs/verifying.md
      - docs/proving.md
      - The paper: docs/paper.md
  - Approximate:
      - docs/concepts.md
      - docs/marginals.md
      - docs/smoothing.md
      - docs/approximating.md
      - docs/curves.md
      - docs/constructions.md
      - docs/cube.md
  - Learn:
      - docs/learning.md
      - docs/tables.md
      - docs/fit.md
      - docs/solver.md
  - Reference:
      - API:
          - docs/api/index.md
          - docs/api/checks.md
          - docs/api/concepts.md
          - docs/api/marginals.md
          - docs/api/smoothing.md
          - docs/api/approximation.md
          - docs/api/polynomials.md
          - docs/api/constructions.md
          - docs/api/learning.md
      - docs/limits.md
      - docs/precision.md
      - docs/extending.md
      - docs/model-file.md
      - docs/benchmarks.md
      - CHANGELOG.md
  - Internals:
      - docs/architecture.md
      - Integrals and best polynomials: docs/internals/approximation.md
      - The prover: docs/internals/prover.md
      - The solver and the learner: docs/internals/learner.md
