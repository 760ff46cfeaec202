# Two replicas that share their models and, in PostgreSQL, their live state. docs/operations.md walks through it.
name: alsike

x-alsike: &alsike
  build: .
  depends_on:
    database:
      condition: service_healthy

x-state: &state
  ALSIKE_STATE: postgres://alsike@database/alsike
  PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: alsike
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "alsike"]
      interval: 2s
      retries: 30

  server:
    <<: *alsike
    restart: unless-stopped
    deploy:
      replicas: 2
    environment:
      <<: *state
      ALSIKE_API_KEY: ${ALSIKE_API_KEY:?set ALSIKE_API_KEY}
      ALSIKE_ADMIN_KEY: ${ALSIKE_ADMIN_KEY:-}
      ALSIKE_LOG_FORMAT: json
    ports: ["127.0.0.1:8000-8001:8000"]
    volumes: ["models:/models:ro", "cache:/cache"]
    stop_grace_period: 25s

  # For one-off commands: docker compose run --rm job train /data/events.csv
  job:
    <<: *alsike
    profiles: ["job"]
    environment: *state
    volumes: ["models:/models", "cache:/cache", "./data:/data:ro"]
    healthcheck:
      disable: true

volumes:
  cache:
  database:
  models:
