# A small platform: plain YAML, a chart and three components. docs/guides/stacks.md walks through it.
apiVersion: deployer/v1
kind: Stack
name: shop
namespace: shop

vars:
  site: High Street
  replicas: 2
  agent: true
  # Unless it is given, it is generated once and then kept.
  databasePassword: null

patches:
  - labels: {app.kubernetes.io/part-of: shop}
    priorityClassName: shop-critical

steps:
  - name: priority
    yaml: ../installer/priority.yaml

  - name: guestbook
    chart: ../../charts/guestbook
    values:
      greeting: Welcome to ${{ vars.site }}
      replicaCount: ${{ vars.replicas }}
    outputs:
      address: "Service/guestbook-web:.spec.clusterIP"
    needs: [priority]

  # Its objects are of a kind that the chart brings.
  - name: visitors
    yaml: ../../charts/visitors.yaml
    needs: [guestbook]

  - name: proxy
    component: service
    settings:
      image: nginxinc/nginx-unprivileged:1.28-alpine
      env:
        UPSTREAM: http://${{ steps.guestbook.outputs.address }}
    # A step that reads an output cannot be rendered ahead, so it tells a bundle its images.
    images: [nginxinc/nginx-unprivileged:1.28-alpine]

  # An ordinary app. Its migration has to succeed before it is installed or upgraded.
  - name: orders
    component: service
    settings:
      image: registry.example/shop/orders:1.0
      secretEnv:
        DATABASE_PASSWORD: ${{ vars.databasePassword | default(none) }}
      generatedEnv: [DATABASE_PASSWORD]
      env:
        DATABASE_URL: postgres://orders:$(DATABASE_PASSWORD)@db.shop.example/orders
      ingress:
        hosts: [orders.shop.example]
      migration:
        args: [migrate]
    needs: [priority]

  - name: agent
    when: ${{ vars.agent }}
    namespace: shop-agent
    component: ../installer/agent
    settings:
      image: registry.example/shop/agent:1.0
      site: ${{ vars.site }}
    needs: [priority]
