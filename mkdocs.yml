site_name: admixk
site_description: How many ancestry clusters do your genotypes support?

# Links name their files, so that the site can be read from a folder.
use_directory_urls: false

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Starting points:
      - A RAD VCF: how-to/rad-vcf.md
      - A microsatellite sheet: how-to/microsatellites.md
      - Low-coverage sequencing: how-to/low-coverage.md
      - A large PLINK panel: how-to/plink-panel.md
      - Ancient DNA: how-to/ancient-dna.md
      - ADMIXTURE or STRUCTURE: switching.md
      - A pipeline: how-to/pipelines.md
  - Topics:
      - Formats: formats.md
      - Quality control: quality.md
      - The screen: screen.md
      - K and the verdict: answer.md
      - Criteria: criteria.md
      - Does this K fit?: fit.md
      - Diagnosis: diagnosis.md
      - Results: results.md
      - PCA: pca.md
      - After K: after-k.md
      - Figures: figures.md
      - Maps: maps.md
      - Long sweeps: large.md
      - Embedding: embedding.md
      - Method: method.md
      - Performance: performance.md
  - Reference:
      - Commands: reference/commands.md
      - Python: reference/python.md
      - Plots: reference/plot.md
      - Simulators: reference/simulate.md
      - The Rust crate: reference/rust.md
      - Changelog: changelog.md
  - Contributing:
      - Development: development.md
      - Architecture: architecture.md
      - A new criterion: extending/criterion.md
      - A new format: extending/format.md
      - A new figure: extending/figure.md

exclude_docs: |
  /hooks/
  __pycache__/

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # Web fonts would need the network.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette:
    primary: blue grey

extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

hooks: [docs/hooks/repository.py]

plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/hooks/docstrings.py]
            docstring_style: google
            docstring_section_style: list
            # Types are in the signatures, and one entry may describe several parameters.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
