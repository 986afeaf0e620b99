# For clients: it leads to the nodes that serve.
apiVersion: v1
kind: Service
metadata:
  name: tally
  labels:
    app.kubernetes.io/name: tally
spec:
  selector:
    app.kubernetes.io/name: tally
  ports:
    - {name: client, port: 6379, targetPort: client}
---
# For the nodes: its name gives the address of each, and each pod has a name under it.
apiVersion: v1
kind: Service
metadata:
  name: tally-peers
  labels:
    app.kubernetes.io/name: tally
spec:
  clusterIP: None
  # Nodes must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: tally
  ports:
    - {name: client, port: 6379, targetPort: client}
    - {name: peer, port: 7379, targetPort: peer}
    - {name: gossip, port: 7946, targetPort: gossip}
    - {name: gossip-udp, port: 7946, targetPort: gossip-udp, protocol: UDP}
    - {name: http, port: 8379, targetPort: http}
