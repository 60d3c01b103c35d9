apiVersion: v1
kind: ConfigMap
metadata:
  name: deployer.stack.platform
  labels:
    app.kubernetes.io/managed-by: deployer
    deployer/stack: platform
data:
  format: "1"
  status: |
    {"name": "platform", "namespace": "default", "state": "failed",
     "started": "2026-01-05T10:00:00Z", "ended": "2026-01-05T10:00:42Z",
     "steps": [
       {"name": "dns", "kind": "chart", "state": "succeeded", "message": "6 created",
        "started": "2026-01-05T10:00:00Z", "ended": "2026-01-05T10:00:31Z",
        "release": {"namespace": "kube-system", "context": "edge", "revision": 3, "source": "coredns", "version": "1.43.0"}},
       {"name": "migrate", "kind": "run", "state": "failed", "message": "`./migrate` ended with exit status: 1",
        "started": "2026-01-05T10:00:31Z", "ended": "2026-01-05T10:00:42Z", "needs": ["dns"]},
       {"name": "web", "kind": "component", "state": "skipped", "message": "migrate failed", "needs": ["migrate"]},
       {"name": "old", "kind": "yaml", "state": "orphaned", "message": "no longer in the stack, but still installed",
        "release": {"namespace": "default", "revision": 1}}],
     "cluster": {"kubernetesVersion": "v1.34.3", "nodeCounts": {"control-plane": 1},
       "nodes": [{"name": "n1", "address": "192.0.2.11", "roles": ["control-plane"]}]}}
