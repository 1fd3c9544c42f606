# The demo on PostgreSQL: docker compose -f docker/compose.yaml run --rm doctor
name: smrt-diag-demo

x-smrt-diag: &smrt-diag
  image: smrt-diag
  build:
    context: ..
    dockerfile: docker/Dockerfile
  cap_drop: [ALL]

services:
  sample-app:
    <<: *smrt-diag
    entrypoint: [sh, -c, "test -e postgres.sql || smrt-diag demo . > /dev/null"]
    volumes:
      - project:/project

  postgres:
    image: postgres:17-alpine
    depends_on:
      sample-app:
        condition: service_completed_successfully
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: ${OWNER_PASSWORD:-demo-owner}
      READER_PASSWORD: ${READER_PASSWORD:-demo-reader}
      DEMO_SCRIPT: /project/postgres.sql
    volumes:
      - project:/project:ro
      - ./init.sql:/docker-entrypoint-initdb.d/init.sql:ro
    healthcheck:
      # Over TCP, which the server does not answer until init.sql has run.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 1s
      retries: 60

  doctor:
    <<: *smrt-diag
    command: [doctor]
    depends_on:
      postgres:
        condition: service_healthy
    environment:
      SMRT_DEV_DB_URL: postgres://diag_reader@postgres/shop
      PGPASSWORD: ${READER_PASSWORD:-demo-reader}
    read_only: true
    volumes:
      - project:/project:ro

volumes:
  project:
