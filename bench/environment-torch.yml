# The Python under requirements-torch.txt. PyPI's PyTorch brings gigabytes of CUDA, and this build needs Python 3.13.
name: credence-bench-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - pytorch=2.14.1=cpu_mkl*
