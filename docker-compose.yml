# Start:        docker compose up
# The API key:  docker compose exec api cat /secrets/warpcore_api_key
# A camera:     put WARPCORE_CAMERA_URL into .env, then docker compose --profile watch up
name: warpcore

x-confined: &confined
  user: "10001:10001"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  <<: *confined
  build:
    context: .
    args: [HF_ENDPOINT, FETCH_MODELS] # taken from your environment, if they are set
  read_only: true

x-service: &service
  <<: *image
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    WARPCORE_SECRETS_DIR: /secrets
  volumes:
    - secrets:/secrets:ro
    - data:/data
    - kernels:/kernels
    - /tmp # on disk, since an uploaded archive waits here
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

x-visits: &visits # a setting without a value is taken from your environment or from .env, if it is there
  WARPCORE_SECRETS_DIR: /secrets
  WARPCORE_VISIT_DAYS:
  WARPCORE_UNKNOWN_VISITOR_DAYS:
  WARPCORE_WEBHOOK_URL:
  WARPCORE_WEBHOOK_SECRET:
  WARPCORE_MQTT_URL:
  WARPCORE_MQTT_DISCOVERY:

x-checks: &checks
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 5m # the first start compiles the kernels

x-after-secrets: &after-secrets
  restart: unless-stopped
  depends_on:
    secrets: {condition: service_completed_successfully}

services:
  secrets:
    <<: *image
    command: [python, /opt/warpcore/make_secrets.py, /secrets, --postgres, "postgres:5432", --redis, "redis:6379"]
    network_mode: none
    volumes:
      - secrets:/secrets

  api:
    <<: *service
    command: [warpcore, serve, --host, 0.0.0.0, --port, "8000"]
    environment: *visits
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      <<: *checks
      test: # without the proxy that Docker may put into the environment
        - CMD
        - python
        - -c
        - "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8000/readyz')"

  worker:
    <<: *service
    command: [warpcore, worker, --concurrency, "1"]
    deploy:
      replicas: 2 # one for each core: docker compose up --scale worker=8
    healthcheck:
      <<: *checks
      interval: 15s
      test: [CMD, python, -m, warpcore_worker.presence]

  watch: # one for each camera
    <<: *service
    profiles: [watch]
    command: [warpcore, watch, "${GALLERY:-staff}", --quiet, --camera, "${CAMERA:-door}"]
    environment:
      <<: *visits
      WARPCORE_CAMERA_URL:
    depends_on:
      postgres: {condition: service_healthy}

  redis:
    <<: [*confined, *after-secrets]
    image: redis:7-alpine
    command: [redis-server, /secrets/redis.conf, --save, "", --appendonly, "no"]
    volumes:
      - secrets:/secrets:ro
    healthcheck:
      <<: *checks
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis_password) redis-cli -p 6379 ping | grep -q PONG"]

  postgres:
    <<: *after-secrets
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    environment:
      POSTGRES_USER: warpcore
      POSTGRES_DB: warpcore
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - secrets:/secrets:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      # Over TCP, since the temporary server that sets up the database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, warpcore]

volumes:
  secrets:
  data:
  kernels:
  postgres:
