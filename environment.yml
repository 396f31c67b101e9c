name: credence
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.14.1=cpu_mkl*
  - gxx_linux-64=15
  - cmake=4
  - ninja=1
  - ccache=4
  - mold=2
  - pkg-config
  - fmt=12
  - libhwy=1.4
  - libboost-headers=1.91
  - indicators=2.3
  - nlohmann_json=3.12
  - zlib=1.3
  - libarrow=25=*cpu
  - libiconv=1
  - mpich=5
  - cli11=2.7
  - plplot=5.15
  - libpng=1.6
  - gtest=1.18
