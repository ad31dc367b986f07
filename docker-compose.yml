# Put POSTGRES_PASSWORD and GAINKEEPER_TOKENS in a file named .env, then:
#   docker compose up --detach                           one service, on 127.0.0.1:8000
#   docker compose --profile replicas up --detach proxy  three behind a proxy, on 127.0.0.1:8080
# docs/deployment.md says how to serve other machines.

x-service: &service
  build: .
  environment:
    GAINKEEPER_DATABASE_URL: ${GAINKEEPER_DATABASE_URL:-postgresql://gainkeeper@database/gainkeeper}
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env, for example from `openssl rand -hex 32`}
    GAINKEEPER_TOKENS: ${GAINKEEPER_TOKENS:?set it in .env, for example from `openssl rand -hex 32`}
    GAINKEEPER_READ_TOKENS: ${GAINKEEPER_READ_TOKENS:-}
    GAINKEEPER_WORKERS: ${GAINKEEPER_WORKERS:-}
    GAINKEEPER_MAX_REQUESTS: ${GAINKEEPER_MAX_REQUESTS:-}
    GAINKEEPER_DRAIN_SECONDS: ${GAINKEEPER_DRAIN_SECONDS:-}
    GAINKEEPER_LOG_LEVEL: ${GAINKEEPER_LOG_LEVEL:-}
    GAINKEEPER_LOG_FORMAT: ${GAINKEEPER_LOG_FORMAT:-}
  depends_on:
    database:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 5m  # The service ends by itself, at most GAINKEEPER_DRAIN_SECONDS after SIGTERM.
  init: true
  read_only: true
  volumes: [/tmp]  # For uploads, which can be too large for a tmpfs.
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  gainkeeper:
    <<: *service
    ports: ["${PUBLISH_ON:-127.0.0.1}:8000:8000"]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: gainkeeper
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, for example from `openssl rand -hex 32`}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP: during its first set-up PostgreSQL already answers on its Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=gainkeeper]
      interval: 2s
      retries: 30
    restart: unless-stopped

  replica:
    <<: *service
    profiles: [replicas]
    deploy:
      replicas: ${REPLICAS:-3}

  proxy:
    image: caddy:2
    profiles: [replicas]
    ports: ["${PUBLISH_ON:-127.0.0.1}:8080:8080"]
    command:
      - sh
      - -c
      - >-
        UPSTREAMS=$$(for n in $$(seq ${REPLICAS:-3}); do printf '%s ' ${COMPOSE_PROJECT_NAME}-replica-$$n:8000; done)
        exec caddy run --config /etc/caddy/Caddyfile --adapter caddyfile
    volumes: [./deploy/Caddyfile:/etc/caddy/Caddyfile:ro]
    depends_on:
      replica:
        condition: service_healthy
    restart: unless-stopped

volumes:
  database:
