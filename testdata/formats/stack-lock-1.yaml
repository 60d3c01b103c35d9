# Written by `deployer stack lock`. Commit it beside the stack.
format: 1
stacks:
  platform:
    default:
    - digest: sha256:55e76cf39bd685c1697aff0ee528760e4c16be359ad33512dcf4ef0561cf041b
      source:
        url: https://manifests.example/crds.yaml
    - digest: sha256:2827d7d18fc69eb287c15974b48c1ee27f733651ec07459e49732f247dab30a9
      source:
        chart: web
        repo: https://charts.example
        version: ^1
      version: 1.10.0
