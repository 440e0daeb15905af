# Gives the server and the worker an Intel GPU:
#   export RENDER_GID=$(stat -c %g /dev/dri/renderD128)
#   docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --build
x-gpu: &gpu
  build:
    args:
      # Debian's driver is too old for Core Ultra and Arc B, and Intel builds its own for this
      # system. Release 26.18 drives 11th-generation Core and later, and legacy1 the GPUs before.
      BASE: ${VINOTECA_BASE:-ubuntu:24.04}
      GPU_DRIVER_URLS: >-
        https://github.com/intel/compute-runtime/releases/download/26.18.38308.1/intel-opencl-icd_26.18.38308.1-0_amd64.deb
        https://github.com/intel/compute-runtime/releases/download/26.18.38308.1/libigdgmm12_22.10.0_amd64.deb
        https://github.com/intel/intel-graphics-compiler/releases/download/v2.34.4/intel-igc-core-2_2.34.4+21428_amd64.deb
        https://github.com/intel/intel-graphics-compiler/releases/download/v2.34.4/intel-igc-opencl-2_2.34.4+21428_amd64.deb
        https://github.com/intel/compute-runtime/releases/download/24.35.30872.36/intel-opencl-icd-legacy1_24.35.30872.36_amd64.deb
        https://github.com/intel/intel-graphics-compiler/releases/download/igc-1.0.17537.24/intel-igc-core_1.0.17537.24_amd64.deb
        https://github.com/intel/intel-graphics-compiler/releases/download/igc-1.0.17537.24/intel-igc-opencl_1.0.17537.24_amd64.deb
  devices: [/dev/dri:/dev/dri]
  group_add: ["${RENDER_GID:?set it to the output of stat -c %g /dev/dri/renderD128}"]

services:
  server: *gpu
  worker: *gpu
