# An old PyTorch, which must still run the exported files.
name: credence-old-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - numpy<2
  - pytorch=2.0.0=cpu*
