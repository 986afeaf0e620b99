# A drain takes one node at a time, and none while another is not ready.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tally
  labels:
    app.kubernetes.io/name: tally
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tally
