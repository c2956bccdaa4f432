site_name: synthmark
site_dir: build/site
theme: readthedocs
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Learn:
      - tutorial.md
      - reading-a-report.md
      - glossary.md
  - Generate:
      - schema.md
      - privacy.md
      - generators.md
      - rules.md
      - series.md
      - databases.md
      - scenarios.md
      - files.md
  - Judge:
      - scores.md
      - privacy-verdict.md
      - comparing.md
      - suite.md
  - Libraries and papers:
      - kernels.md
      - streams.md
      - studies.md
      - benchmarks.md
      - reference.md
  - Develop:
      - adding-a-method.md
      - architecture.md
