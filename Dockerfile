# Any Debian or Ubuntu image with Python 3.11 or later, and the package intel-opencl-icd on x86-64.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    ca-certificates python3-venv
ENV PATH=/opt/vinoteca/bin:$PATH PIP_NO_CACHE_DIR=1
COPY requirements /source/requirements
# 1 adds PyTorch, about 6 GB with its CUDA libraries, with which workers convert safetensors.
ARG CONVERT=
RUN python3 -m venv /opt/vinoteca && cd /source/requirements \
    && pip install --no-deps -r serve.txt -r cloud.txt -r tracing.txt \
    && if [ "$CONVERT" = 1 ]; then pip install -r convert.txt; fi
COPY . /source
RUN pip install --no-deps /source

FROM ${BASE}
# Addresses of .deb files, or of .tar.gz archives of them. The first list takes the place of the
# base's own GPU driver. The second is installed after it, and so wins.
ARG GPU_DRIVER_URLS=
ARG DRIVER_URLS=
RUN set -e; export DEBIAN_FRONTEND=noninteractive; apt-get update; \
    add="apt-get install -y --no-install-recommends"; \
    $add ca-certificates curl espeak-ng python3 tini; \
    if [ "$(dpkg --print-architecture)" = amd64 ]; then \
        $add ocl-icd-libopencl1; [ -n "$GPU_DRIVER_URLS" ] || $add intel-opencl-icd; \
    fi; \
    for urls in "$GPU_DRIVER_URLS" "$DRIVER_URLS"; do \
        [ -n "$urls" ] || continue; \
        mkdir -p /tmp/drivers; cd "$(mktemp -d -p /tmp/drivers)"; \
        for url in $urls; do curl -fsSLO "$url"; done; \
        for archive in $(find . -name '*.tar.gz'); do tar -xf "$archive"; done; \
        $add --allow-downgrades $(find "$PWD" -name '*.deb'); \
    done; \
    ldconfig; rm -rf /tmp/drivers /var/lib/apt/lists/*; \
    useradd --uid 10001 --gid 0 --home-dir /tmp vinoteca; \
    install -d -o 10001 -g 0 -m 770 /data
COPY --from=build /opt/vinoteca /opt/vinoteca

ENV PATH=/opt/vinoteca/bin:$PATH HOME=/tmp XDG_CACHE_HOME=/data/.cache PYTHONUNBUFFERED=1 \
    VINOTECA_DATA_DIR=/data VINOTECA_REST_BIND_ADDRESS=0.0.0.0
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["tini", "-s", "--", "vinoteca"]
CMD ["serve"]
