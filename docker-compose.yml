# Start it with `docker compose up`. The server's log then says how to log in.
name: vinoteca

x-vinoteca: &vinoteca
  build:
    context: .
    args:
      BASE: ${VINOTECA_BASE:-debian:12-slim}
      CONVERT: ${VINOTECA_CONVERT:-}
      DRIVER_URLS: ${VINOTECA_DRIVER_URLS:-}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-environment: &environment
  DATABASE_URL_FILE: /secrets/database_url
  REDIS_URL_FILE: /secrets/redis_url
  # Those with no value are passed on if your shell or .env sets them.
  HF_ENDPOINT:
  HF_TOKEN:
  VINOTECA_LOG_FORMAT:
  VINOTECA_LOG_LEVEL:
  VINOTECA_MAX_CACHE_BYTES:
  VINOTECA_MAX_UPLOAD_BYTES:

services:
  # The server and the worker migrate the database under one lock, so only the first does so.
  server:
    <<: *vinoteca
    command: [serve, --no_worker, --example]
    environment:
      <<: *environment
      OTEL_EXPORTER_OTLP_ENDPOINT:
      OTEL_EXPORTER_OTLP_HEADERS:
      OTEL_EXPORTER_OTLP_PROTOCOL:
      OTEL_SERVICE_NAME:
      OTEL_TRACES_SAMPLER:
      OTEL_TRACES_SAMPLER_ARG:
      VINOTECA_REST_PORT: ${VINOTECA_REST_PORT:-8000}
      VINOTECA_MANAGE_HINT: docker compose exec server vinoteca manage
      VINOTECA_ADMIN_PASSWORD:
      VINOTECA_ALLOW_ANONYMOUS:
      VINOTECA_API_KEY:
      VINOTECA_MAX_REQUEST_BYTES:
      VINOTECA_MEMORY_BUDGET:
      VINOTECA_PUBLIC_URL:
      VINOTECA_REPLICAS:
    ports:
      - 127.0.0.1:${VINOTECA_REST_PORT:-8000}:${VINOTECA_REST_PORT:-8000}
    healthcheck:
      test: curl -fsS --noproxy '*' http://127.0.0.1:$$VINOTECA_REST_PORT/v2/health/ready
      interval: 5s
      timeout: 5s
      start_period: 10m

  worker:
    <<: *vinoteca
    command: [worker, --heartbeat_file, /tmp/heartbeat]
    environment: *environment
    healthcheck:
      test: find /tmp/heartbeat -mmin -1 | grep -q .
      interval: 5s
      start_period: 1m

  postgres:
    image: postgres:18-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: vinoteca
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - database:/var/lib/postgresql
      - secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, since a first start runs a temporary server on the socket alone.
      test: pg_isready -q -h 127.0.0.1 -U vinoteca
      interval: 2s
      start_period: 1m

  # It keeps nothing on disk: workers make up for any message that is lost.
  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command: [redis-server, /secrets/redis.conf, --save, ""]
    volumes:
      - secrets:/secrets:ro
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      test: REDISCLI_AUTH=$$(cat /secrets/redis_password) redis-cli ping | grep -q PONG
      interval: 2s
      start_period: 1m

  # Writes the passwords on a first start, and exits.
  secrets:
    image: redis:8-alpine
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        cd /secrets
        for name in postgres redis; do
          test -s $${name}_password || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > $${name}_password
        done
        echo "postgres://vinoteca:$$(cat postgres_password)@postgres:5432/vinoteca" > database_url
        echo "redis://:$$(cat redis_password)@redis:6379/0" > redis_url
        echo "requirepass $$(cat redis_password)" > redis.conf
    volumes:
      - secrets:/secrets

volumes:
  data:
  database:
  secrets:
