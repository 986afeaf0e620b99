# Three nodes, each on its own machine and volume. See docs/kubernetes.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tally
  labels:
    app.kubernetes.io/name: tally
spec:
  replicas: 3
  serviceName: tally-peers
  # No node is ready before a quorum runs, so none may wait for another to be ready.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/name: tally
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tally
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: tally
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: topology.kubernetes.io/zone
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: tally
      automountServiceAccountToken: false
      # The variables for a Service named tally would start with TALLY_, as those for flags do.
      enableServiceLinks: false
      # Time to leave the Service, hand over leadership and answer what was accepted.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: tally
          # Build it from deploy/Dockerfile, and push it to a registry of your own.
          image: registry.example.com/tally:2
          args:
            - serve
            - --name=$(POD_NAME)
            - --data=/data
            # Not the pod's name in DNS, which gives its old address for a while after a restart.
            - --advertise=$(POD_IP)
            - --advertise-client=$(POD_NAME).tally-peers.$(POD_NAMESPACE).svc:6379
            - --join=tally-peers:7946
            - --bootstrap-expect=3
            - --cluster-name=$(POD_NAMESPACE)
            - --max-memory=1GiB
            - --replace-damaged
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          envFrom:
            # deploy/kubernetes/make-secret prints it.
            - secretRef:
                name: tally
          ports:
            - {name: client, containerPort: 6379}
            - {name: peer, containerPort: 7379}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            - {name: http, containerPort: 8379}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          # It passes during a long start, and without a quorum: a restart would help neither.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 3584Mi}
            limits: {memory: 3584Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
