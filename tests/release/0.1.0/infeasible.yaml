extends: network.yaml
name: infeasible
flows:
  - {id: sync, max_rtt_ms: 1}
