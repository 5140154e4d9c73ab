# Label Studio with labelproof. The profile "shared" adds PostgreSQL, Redis and workers. See docs/docker.md.
name: labelproof

x-service: &service
  restart: unless-stopped
  init: true
  security_opt: [no-new-privileges:true]

x-labelproof: &labelproof
  <<: *service
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      EXTRAS: ${EXTRAS:-shared}
  environment:
    LABEL_STUDIO_URL: http://label-studio:8080
    LABEL_STUDIO_PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8080}
    # The token exists only after Label Studio's first start, so compose can't insist on it. labelproof does.
    LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:-}
    LABELPROOF_BACKEND_URL: http://labelproof.internal:9090
    LABELPROOF_DATABASE_URL: ${SHARED_PASSWORD:+postgresql://postgres:${SHARED_PASSWORD}@postgres/labelproof}
    LABELPROOF_REDIS_URL: ${SHARED_PASSWORD:+redis://:${SHARED_PASSWORD}@redis}
    LABELPROOF_LLM_API_KEY: ${LABELPROOF_LLM_API_KEY:-}
  cap_drop: [ALL]
  # A clean stop takes up to 90 s and needs Label Studio, which compose therefore stops last.
  stop_grace_period: 2m
  depends_on:
    label-studio: {condition: service_healthy}
    postgres: {condition: service_healthy, required: false}
    redis: {condition: service_healthy, required: false}

services:
  label-studio:
    <<: *service
    image: heartexlabs/label-studio:1.23.2
    ports: ["127.0.0.1:8080:8080"]
    environment:
      LABEL_STUDIO_USERNAME: ${LEAD_EMAIL:?copy .env.example to .env and fill it in}
      LABEL_STUDIO_PASSWORD: ${LEAD_PASSWORD:?copy .env.example to .env and fill it in}
      LABEL_STUDIO_HOST: ${PUBLIC_URL:-}
      CSRF_TRUSTED_ORIGINS: ${PUBLIC_URL:-}
      # Reaching the backend lets every user make Label Studio call private addresses, so users must be invited.
      ML_BLOCK_LOCAL_IP: "false"
      SSRF_PROTECTION_ENABLED: "false"
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
      DJANGO_DB: ${LABEL_STUDIO_DATABASE:-sqlite}
      POSTGRE_HOST: ${SHARED_PASSWORD:+postgres}
      POSTGRE_PASSWORD: ${SHARED_PASSWORD:-}
    volumes: [label-studio:/label-studio/data]
    healthcheck:
      test: [CMD, python3, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/health'); assert c.getresponse().status < 400"]
      interval: 10s
      timeout: 10s
      start_period: 10m
    depends_on:
      postgres: {condition: service_healthy, required: false}

  labelproof:
    <<: *labelproof
    ports: ["127.0.0.1:9090:9090"]
    volumes: [data:/data, cache:/cache, ./settings:/settings:ro]
    networks:
      # Label Studio refuses a webhook's address if its host name has no dot.
      default: {aliases: [labelproof.internal]}
      jobs:

  worker:
    <<: *labelproof
    profiles: [shared]
    command: [worker]
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck: {disable: true} # a worker listens nowhere
    volumes: [cache:/cache, ./settings:/settings:ro]
    networks: [default, jobs]

  postgres:
    <<: *service
    profiles: [shared]
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${SHARED_PASSWORD:-} # it refuses to start without one
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/labelproof.sql}
    shm_size: 256m
    stop_grace_period: 1m
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the socket already answers while the databases are being made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
      start_period: 1m

  redis:
    <<: *service
    profiles: [shared]
    image: redis:7
    command: [redis-server, /etc/labelproof-redis.conf]
    environment:
      REDISCLI_AUTH: ${SHARED_PASSWORD:-}
    configs:
      - {source: redis, target: /etc/labelproof-redis.conf}
    networks: [jobs]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

configs:
  databases:
    content: CREATE DATABASE labelproof;
  redis:
    # Polling brings every job back, so nothing is saved. Without a password, Redis refuses to start.
    content: |
      requirepass ${SHARED_PASSWORD:-}
      save ""

networks:
  jobs: {internal: true} # out of Label Studio's reach

volumes:
  label-studio:
  data:
  cache:
  postgres:
