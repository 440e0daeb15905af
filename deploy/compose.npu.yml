# Gives the server and the worker an Intel NPU. docs/containers.md says what the host needs.
#   export RENDER_GID=$(stat -c %g /dev/accel/accel0)
#   docker compose -f docker-compose.yml -f deploy/compose.npu.yml up --build
x-npu: &npu
  build:
    args:
      # Debian has no driver for the NPU, and Intel builds its own for this system.
      BASE: ubuntu:24.04
      DRIVER_URLS: ${VINOTECA_DRIVER_URLS:-https://github.com/intel/linux-npu-driver/releases/download/v1.28.0/linux-npu-driver-v1.28.0.20251218-20347000698-ubuntu2404.tar.gz https://github.com/oneapi-src/level-zero/releases/download/v1.24.2/level-zero_1.24.2+u24.04_amd64.deb}
  devices: [/dev/accel:/dev/accel]
  group_add: ["${RENDER_GID:?set it to the output of stat -c %g /dev/accel/accel0}"]

services:
  server: *npu
  worker: *npu
