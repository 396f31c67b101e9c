# Runs the benchmark driver, which installs the peers from PyPI beside it.
name: credence-bench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
