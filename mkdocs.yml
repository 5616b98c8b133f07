site_name: smoothjax
docs_dir: .
site_dir: build/site
use_directory_urls: false
theme: readthedocs
exclude_docs: |
  *
  !*/
  !/README.md
  !/CHANGELOG.md
  !/docs/*.md
  !/figures/*.png
  !/css/**
  !/js/**
  !/img/**
  !/search/**
  !/assets/**
validation:
  anchors: warn
plugins:
  - search
  - same-dir
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_", "^__call__$"]
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
