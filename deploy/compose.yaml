# Three nodes on one machine. Start them with deploy/up, which first makes the
# secrets. Ports can be changed in deploy/.env, and anything else in
# deploy/compose.override.yaml.

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    args:
      GO_IMAGE: ${TALLY_GO_IMAGE:-golang:1.26}
      VERSION: ${TALLY_BUILD_VERSION:-dev}
  restart: unless-stopped
  # Time to hand over leadership and answer what was accepted.
  stop_grace_period: 30s
  healthcheck:
    test: ["CMD", "tally", "health"]
    interval: 5s
    timeout: 5s
    retries: 3
    start_period: 60s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "5"}

x-settings: &settings
  TALLY_JOIN: tally1:7946,tally2:7946,tally3:7946
  TALLY_BOOTSTRAP_EXPECT: "3"
  TALLY_REPLACE_DAMAGED: "true"
  # It may be empty: a node without a name agrees with any.
  TALLY_CLUSTER_NAME: ${TALLY_CLUSTER_NAME:-}
  TALLY_CLUSTER_SECRET: ${TALLY_CLUSTER_SECRET:?run deploy/up, which makes the secrets and keeps them in deploy/.env}
  TALLY_PASSWORD: ${TALLY_PASSWORD:?run deploy/up, which makes the secrets and keeps them in deploy/.env}
  TALLY_ADMIN_PASSWORD: ${TALLY_ADMIN_PASSWORD:?run deploy/up, which makes the secrets and keeps them in deploy/.env}

services:
  tally1:
    <<: *node
    environment:
      <<: *settings
      TALLY_NAME: tally1
      TALLY_ADVERTISE: tally1
      TALLY_ADVERTISE_CLIENT: 127.0.0.1:${TALLY1_PORT:-6379}
    ports:
      - 127.0.0.1:${TALLY1_PORT:-6379}:6379
      - 127.0.0.1:${TALLY1_HTTP_PORT:-8379}:8379
    volumes:
      - tally1:/data

  tally2:
    <<: *node
    environment:
      <<: *settings
      TALLY_NAME: tally2
      TALLY_ADVERTISE: tally2
      TALLY_ADVERTISE_CLIENT: 127.0.0.1:${TALLY2_PORT:-6380}
    ports:
      - 127.0.0.1:${TALLY2_PORT:-6380}:6379
      - 127.0.0.1:${TALLY2_HTTP_PORT:-8380}:8379
    volumes:
      - tally2:/data

  tally3:
    <<: *node
    environment:
      <<: *settings
      TALLY_NAME: tally3
      TALLY_ADVERTISE: tally3
      TALLY_ADVERTISE_CLIENT: 127.0.0.1:${TALLY3_PORT:-6381}
    ports:
      - 127.0.0.1:${TALLY3_PORT:-6381}:6379
      - 127.0.0.1:${TALLY3_HTTP_PORT:-8381}:8379
    volumes:
      - tally3:/data

volumes:
  tally1:
  tally2:
  tally3:
