# A coordinator on PostgreSQL, and runners. docs/scaling.md has the steps.
#
#   POSTGRES_PASSWORD    any long random string
#   HUSHRUN_JOIN_TOKEN   a token with many uses, created after the coordinator has started
name: hushrun

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: hushrun
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [storage]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, hushrun]
      interval: 2s
      retries: 30

  coordinator:
    image: hushrun
    build: ..
    command: [coordinator]
    restart: unless-stopped
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      HUSHRUN_HOST: 0.0.0.0
      HUSHRUN_PUBLIC_URL: ${HUSHRUN_PUBLIC_URL:-https://localhost:7443}
      HUSHRUN_TLS_NAME: coordinator
      HUSHRUN_DATABASE: postgres://hushrun@postgres/hushrun
      PGPASSWORD: ${POSTGRES_PASSWORD}
      # Without these, screenshots and videos are stored in PostgreSQL.
      HUSHRUN_S3_URL: ${HUSHRUN_S3_URL:-}
      HUSHRUN_S3_ACCESS_KEY_ID: ${HUSHRUN_S3_ACCESS_KEY_ID:-}
      HUSHRUN_S3_SECRET_ACCESS_KEY: ${HUSHRUN_S3_SECRET_ACCESS_KEY:-}
    ports:
      - 7443:7443
    volumes:
      - coordinator:/data
    # Runners, and so the pages that they open, have no route to the database.
    networks: [storage, default]

  runner:
    image: hushrun
    command: [agent]
    restart: on-failure:5
    deploy:
      replicas: 2
    depends_on:
      coordinator:
        condition: service_healthy
    environment:
      HUSHRUN_JOIN_TOKEN: ${HUSHRUN_JOIN_TOKEN:-}
      HUSHRUN_COORDINATOR: https://coordinator:7443
      HUSHRUN_SLOTS: "2"
      # Chromium's sandbox needs a seccomp profile that allows user namespaces: see docs/install.md.
      HUSHRUN_SANDBOX: ${HUSHRUN_SANDBOX:-true}
    shm_size: 1gb
    # A stop drains the runner, so this must be at least the duration of the longest run.
    stop_grace_period: 15m

networks:
  storage:
    internal: true

volumes:
  postgres:
  coordinator:
