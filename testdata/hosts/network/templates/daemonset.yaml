apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations: [{operator: Exists}]
      volumes: [{name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
      containers:
        - name: network
          image: registry.example/tools/busybox:1
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          volumeMounts: [{name: cni, mountPath: /cni}]
          command:
            - sh
            - -ec
            - |
              own=$(hostname | tr -d n)
              for n in $(seq 9); do
                [ "$n" = "$own" ] || ip route replace "10.244.$n.0/24" via "10.77.0.1$n"
              done
              cat >/cni/next <<END
              {"cniVersion": "1.0.0", "name": "pods", "plugins": [{
                "type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true,
                "ipam": {"type": "host-local", "subnet": "10.244.$own.0/24"}}]}
              END
              mv /cni/next /cni/10-pods.conflist
              exec sleep 2147483647
