# conda brings Python. The libraries are listed once, in pyproject.toml.
name: hepnb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --editable .[dev]
