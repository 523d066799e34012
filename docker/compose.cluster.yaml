# Two replicas that share PostgreSQL, behind nginx. See docs/docker.md.
name: natgrad-cluster

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-replica: &replica
  <<: *confined
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    NATGRAD_DATABASE_URL: postgresql://natgrad:${POSTGRES_PASSWORD:?set it to letters and digits}@postgres/natgrad
    NATGRAD_TOKEN: ${NATGRAD_TOKEN:?set it to a long random string}
    NATGRAD_VIEWER_TOKEN:
  # Without a limit each replica would count on half of the machine's memory.
  mem_limit: ${NATGRAD_REPLICA_MEMORY:-2g}
  tmpfs:
    - /tmp
  stop_grace_period: 30s
  depends_on:
    postgres:
      condition: service_healthy

services:
  # A service each rather than `replicas`, since nginx hashes onto their names.
  natgrad-0: *replica
  natgrad-1: *replica

  nginx:
    <<: *confined
    # `resolve` in compose-replicas.conf needs 1.27.3 or newer.
    image: nginxinc/nginx-unprivileged:1.28-alpine
    ports:
      - "${NATGRAD_PUBLISH:-127.0.0.1:8000}:8080"
    volumes:
      # In place of the image's own site, which listens on the same port.
      - ./nginx/natgrad.conf:/etc/nginx/conf.d/default.conf:ro
      - ./nginx/compose-replicas.conf:/etc/nginx/natgrad-replicas.conf:ro
    tmpfs:
      - /tmp
    depends_on:
      natgrad-0:
        condition: service_healthy
      natgrad-1:
        condition: service_healthy

  postgres:
    <<: *confined
    image: postgres:17-alpine
    # Started as root, it would need capabilities to become this user.
    user: postgres
    environment:
      POSTGRES_USER: natgrad
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes:
      - database:/var/lib/postgresql/data
    tmpfs:
      - /tmp
      - /var/run/postgresql:mode=1777
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket file too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=natgrad]
      interval: 2s
      start_period: 60s

volumes:
  database:
