name: credence-reference
channels:
  - conda-forge
  - nodefaults
dependencies:
  - doxygen=1.18
