# Gives the server and the worker an Intel GPU:
#   export RENDER_GID=$(stat -c %g /dev/dri/renderD128)
#   docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up
x-gpu: &gpu
  devices: [/dev/dri:/dev/dri]
  group_add: ["${RENDER_GID:?set it to the output of stat -c %g /dev/dri/renderD128}"]

services:
  server: *gpu
  worker: *gpu
