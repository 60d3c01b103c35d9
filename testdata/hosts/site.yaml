# The cluster of scripts/test-hosts.
apiVersion: deployer/v1
kind: Stack
name: site
vars:
  parts: ""
  sshConfig: ""
  hosts: []
  endpoint: null
  virtualAddress: null
  maxUnavailable: 1
  clusterConfiguration: {}
  note: /etc/note
  maxPods: 50
  greeting: hello
  startWithin: 4m
  firstHookOn: [control-plane, worker, etcd, registry]
cluster:
  ssh: {user: ops, configFile: "${{ vars.sshConfig }}"}
  endpoint: ${{ vars.endpoint | default(none) }}
  virtualAddress: ${{ vars.virtualAddress | default(none) }}
  maxUnavailable: ${{ vars.maxUnavailable }}
  podSubnet: 10.244.0.0/16
  hosts: ${{ vars.hosts }}
  bundle:
    root:
      - {from: "${{ vars.parts }}/root", platform: linux/amd64}
    imageArchives:
      - {from: "${{ vars.parts }}/images.tar"}
  sysctl: {net.ipv4.tcp_keepalive_time: 600}
  containerd:
    plugins:
      # The test hosts may not lower OOM scores.
      io.containerd.grpc.v1.cri: {restrict_oom_score_adj: true}
  kubelet:
    maxPods: ${{ vars.maxPods }}
    # The test hosts share this machine's disk, however full it is.
    imageGCHighThresholdPercent: 100
    evictionHard: {nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%}
  kubeadm:
    ClusterConfiguration: ${{ vars.clusterConfiguration }}
    InitConfiguration:
      timeouts: {controlPlaneComponentHealthCheck: "${{ vars.startWithin }}"}
      # Debian's etcd is a few patch releases behind what kubeadm asks of a separate one.
      nodeRegistration: {ignorePreflightErrors: [ExternalEtcdVersion]}
    JoinConfiguration:
      nodeRegistration: {ignorePreflightErrors: [ExternalEtcdVersion]}
    UpgradeConfiguration:
      # kubeadm cannot migrate the settings of the old CoreDNS that the test images have.
      apply: {ignorePreflightErrors: [CoreDNSUnsupportedPlugins, CoreDNSMigration, ExternalEtcdVersion]}
    KubeProxyConfiguration:
      # Any other value would have kube-proxy change a setting of the whole machine.
      conntrack: {maxPerCore: 0}
  files:
    - {path: "${{ vars.note }}", content: "a note\n"}
    - path: /etc/hosts
      template: true
      content: |
        127.0.0.1 localhost
        {{ host.address }} {{ host.name }}
        {% for other in hosts if "control-plane" in other.roles -%}
        {{ other.address }} cp.test
        {% endfor -%}
  hooks:
    beforePrepare:
      - name: first
        roles: ${{ vars.firstHookOn }}
        script: echo "beforePrepare $DEPLOYER_HOST $GREETING" >>/var/log/hooks
        env: {GREETING: "${{ vars.greeting }}"}
    beforeInit:
      - {name: second, script: "echo beforeInit >>/var/log/hooks", roles: [control-plane]}
    beforeSteps:
      - {name: third, script: "#!/bin/bash\n[[ -e /etc/kubernetes/kubelet.conf ]] && echo beforeSteps >>/var/log/hooks", roles: [control-plane]}
    afterInstall:
      - {name: last, script: "echo afterInstall >>/var/log/hooks"}
steps:
  - {name: network, chart: network, namespace: kube-system}
  - {name: web, chart: web, namespace: web, needs: [network]}
