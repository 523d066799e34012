# One node, with its learners in SQLite on a volume. See docs/docker.md.
name: natgrad

services:
  natgrad:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      # Passed on if set. Without NATGRAD_TOKEN the server makes one and prints it.
      NATGRAD_TOKEN:
      NATGRAD_VIEWER_TOKEN:
      NATGRAD_MEMORY_MB:
      NATGRAD_KERNELS:
    ports:
      - "${NATGRAD_PUBLISH:-127.0.0.1:8000}:8000"
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
