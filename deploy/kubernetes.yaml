# Build the image from deploy/Dockerfile, and create the secret first:
#   kubectl create secret generic xpledger --from-literal=XPLEDGER_HTTP__TOKEN=...
apiVersion: v1
kind: ConfigMap
metadata: { name: xpledger }
data:
  xpledger.toml: |
    kafka.brokers = "kafka:9092"
    cassandra.nodes = ["cassandra:9042"]
    log.format = "json"

    [[source]]
    name = "eu"
    topics = ["eu.match-end"]
---
# Route and Apply. These pods are unready while Kafka or Cassandra is down, which holds back a rollout.
apiVersion: apps/v1
kind: Deployment
metadata: { name: xpledger }
spec:
  replicas: 2
  selector: { matchLabels: { app: xpledger } }
  template:
    metadata:
      labels: { app: xpledger }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      terminationGracePeriodSeconds: 15
      volumes: [{ name: config, configMap: { name: xpledger } }]
      initContainers:
        # `init` is safe to repeat and to run twice at once, so each upgrade migrates before it starts.
        - name: init
          image: xpledger:0.1.0
          args: [--config, /etc/xpledger/xpledger.toml, init]
          envFrom: [{ secretRef: { name: xpledger } }]
          volumeMounts: [{ name: config, mountPath: /etc/xpledger }]
      containers:
        - name: xpledger
          image: xpledger:0.1.0
          args: [--config, /etc/xpledger/xpledger.toml, run]
          envFrom: [{ secretRef: { name: xpledger } }]
          volumeMounts: [{ name: config, mountPath: /etc/xpledger }]
          ports: [{ name: http, containerPort: 8080 }]
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext: { runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false }
---
# Reads. These pods need only Cassandra, to start and to be ready, so they serve through a Kafka outage.
# On a first install they restart until `init` above has made the keyspace.
apiVersion: apps/v1
kind: Deployment
metadata: { name: xpledger-reads }
spec:
  replicas: 2
  selector: { matchLabels: { app: xpledger-reads } }
  template:
    metadata:
      labels: { app: xpledger-reads }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      terminationGracePeriodSeconds: 15
      volumes: [{ name: config, configMap: { name: xpledger } }]
      containers:
        - name: xpledger
          image: xpledger:0.1.0
          args: [--config, /etc/xpledger/xpledger.toml, run, --only, http]
          envFrom: [{ secretRef: { name: xpledger } }]
          volumeMounts: [{ name: config, mountPath: /etc/xpledger }]
          ports: [{ name: http, containerPort: 8080 }]
          livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 5 }
          readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { cpu: "2", memory: 512Mi }
          securityContext: { runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false }
---
apiVersion: v1
kind: Service
metadata: { name: xpledger }
spec:
  selector: { app: xpledger-reads }
  ports: [{ port: 80, targetPort: http }]
