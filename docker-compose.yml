# One node of everything, for trying xpledger out. Ports are published on loopback only.
#   docker compose up --wait
#   docker compose --profile monitoring up --wait    adds Prometheus and Grafana
name: xpledger

x-xpledger: &xpledger
  build: { context: ., dockerfile: deploy/Dockerfile }
  environment:
    XPLEDGER_KAFKA__BROKERS: kafka:19092
    XPLEDGER_CASSANDRA__NODES: cassandra:9042
    # The container listens on all of its addresses, but its port is published on the host's loopback only.
    XPLEDGER_HTTP__OPEN: "true"

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      retries: 12

  cassandra:
    image: cassandra:5.0
    ports: ["127.0.0.1:9042:9042"]
    environment: { MAX_HEAP_SIZE: 1G, HEAP_NEWSIZE: 256M }
    volumes: ["cassandra:/var/lib/cassandra"]
    healthcheck:
      test: [CMD, cqlsh, -e, SELECT key FROM system.local]
      interval: 10s
      timeout: 20s
      retries: 24

  init:
    <<: *xpledger
    command: [init]
    depends_on:
      kafka: { condition: service_healthy }
      cassandra: { condition: service_healthy }

  xpledger:
    <<: *xpledger
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      init: { condition: service_completed_successfully }
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:8080/readyz"]
      interval: 5s
      retries: 12

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/monitoring:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    ports: ["127.0.0.1:3000:3000"]
    environment: { GF_AUTH_ANONYMOUS_ENABLED: "true" }
    depends_on: [prometheus]
    volumes:
      - ./deploy/monitoring/grafana-datasource.yml:/etc/grafana/provisioning/datasources/xpledger.yml:ro
      - ./deploy/monitoring/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/xpledger.yml:ro
      - ./deploy/monitoring/dashboard.json:/var/lib/grafana/dashboards/xpledger.json:ro

volumes:
  kafka:
  cassandra:
  prometheus:
