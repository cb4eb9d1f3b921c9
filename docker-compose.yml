# `docker compose up` is one container on SQLite, at http://localhost:8000.
# `docker compose --profile replicas up gateway` is Traefik, two replicas, a worker and PostgreSQL,
# at http://localhost:8080/twinrank. It needs TWINRANK_ADMIN_KEY and POSTGRES_PASSWORD.

x-replica: &replica
  profiles: [replicas]
  build: .
  environment:
    TWINRANK_ADMIN_KEY: ${TWINRANK_ADMIN_KEY:-}
    TWINRANK_DATABASE_URL: postgresql://twinrank:${POSTGRES_PASSWORD:-}@postgres/twinrank
    TWINRANK_RUN_JOBS: "false"
    TWINRANK_TRUSTED_PROXIES: 172.16.0.0/12,192.168.0.0/16 # Docker's own networks
  volumes:
    - ./config:/etc/twinrank:ro
  depends_on:
    postgres:
      condition: service_healthy
  stop_grace_period: 30s
  restart: unless-stopped

services:
  twinrank:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # Left empty, a key is written to /data/admin.key at the first start.
      TWINRANK_ADMIN_KEY: ${TWINRANK_ADMIN_KEY:-}
    volumes:
      - data:/data
      - ./config:/etc/twinrank:ro
    stop_grace_period: 30s
    restart: unless-stopped

  gateway:
    profiles: [replicas]
    image: traefik:v3.5
    command:
      - --entrypoints.web.address=:8080
      - --providers.file.filename=/routes.yml
      - --global.checknewversion=false
    ports:
      - "127.0.0.1:8080:8080"
    volumes:
      - ./deploy/traefik.yml:/routes.yml:ro
    depends_on: [replica-1, replica-2, worker]
    restart: unless-stopped

  replica-1: *replica
  replica-2: *replica

  worker:
    <<: *replica
    command: [worker]
    healthcheck:
      disable: true

  postgres:
    profiles: [replicas]
    image: postgres:15
    environment:
      POSTGRES_USER: twinrank
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -U, twinrank, -h, 127.0.0.1]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  postgres:
