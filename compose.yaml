# A fleet on one Docker host, to try it or to start from. See docs/fleet.md.
name: longrein

x-longrein: &longrein
  build: .
  init: true
  restart: unless-stopped
  configs:
    - source: config
      target: /var/lib/longrein/config.toml
  depends_on:
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: longrein
      POSTGRES_PASSWORD: ${STORE_PASSWORD:?set it to a password of letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, longrein]
      interval: 2s
      retries: 30

  # It needs no volume: whatever it forgets is sent again from the store.
  temporal:
    image: temporalio/temporal
    restart: unless-stopped
    command: [server, start-dev, --headless, --ip, 0.0.0.0]
    ports: ["127.0.0.1:7233:7233"]
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default]
      interval: 2s
      retries: 30

  worker:
    <<: *longrein
    command: [worker, --slots, "8"]
    deploy: {replicas: 3}
    environment: [ANTHROPIC_API_KEY, OPENAI_API_KEY]
    # A box is made of user namespaces and mounts, which Docker's own filters forbid. Each box has a filter of its own.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    stop_grace_period: 10m

  console:
    <<: *longrein
    command: [console, --host, 0.0.0.0, --port, "8787", --no-open]
    ports: ["127.0.0.1:8787:8787"]

configs:
  config:
    content: |
      store = "postgresql://longrein:${STORE_PASSWORD}@postgres/longrein"
      temporal = "temporal:7233"
      slots = 24

volumes:
  postgres:
