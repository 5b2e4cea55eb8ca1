# Ally with PostgreSQL and two workers. Settings go in .env: see docs/deploy.md.
name: ally

x-ally: &ally
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment:
    PORT: "3000"
    ALLY_DATA_DIR: /data
    DATABASE_URL: postgresql://ally@database/ally
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put it in .env, as docs/deploy.md shows}
  # Shared, so that the workers have the credentials from set-up, and one git cache.
  volumes: ["data:/data"]
  depends_on:
    database:
      condition: service_healthy

services:
  web:
    <<: *ally
    command: [serve, --no-worker]
    ports: ["127.0.0.1:3000:3000"]

  worker:
    <<: *ally
    # A worker has nothing to work as until set-up has made the App.
    entrypoint: [tini, --, sh, -c]
    command:
      - until [ -n "$$ALLY_APP_ID" ] || [ -f "$$ALLY_DATA_DIR/credentials.json" ]; do sleep 1; done; exec ally worker
    healthcheck:
      disable: true
    deploy:
      replicas: 2

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: ally
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the image's temporary first server does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ally]
      interval: 2s
      retries: 30

volumes:
  data:
  database:
