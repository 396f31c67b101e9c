name: credence-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1
  - clang-format=22.1
  - clang-22=22.1  # the compiler's own headers, and a precompiled header that clang-tidy can read
  - python=3.11
  - numpy=2.4
  - mypy=2.3
  - ruff=0.16
