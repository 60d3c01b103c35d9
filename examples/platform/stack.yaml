# One repository for staging and production, with its secrets encrypted by SOPS. To see what production would get:
#
#   export SOPS_AGE_KEY_FILE=examples/platform/example-only-age-key.txt
#   deployer stack show -f examples/platform/stack.yaml -e prod
apiVersion: deployer/v1
kind: Stack
name: platform
namespace: platform

vars: {domain: null, dbPassword: null, tenants: [acme]}
secretVars: [dbPassword]

environments:
  staging:
    context: staging
    vars: {domain: staging.example}
    varFiles: [env/staging.sops.yaml]
  prod:
    context: prod
    varFiles: [env/prod.yaml, env/prod.sops.yaml]

include: [apps/*/steps.yaml]

steps:
  - name: db
    tags: {tier: data}
    chart: charts/db
    valuesFiles: ["values/${{ environment }}.yaml", "secrets/db.${{ environment }}.sops.yaml"]
    values: {password: "${{ vars.dbPassword }}"}

  - name: app-${{ item }}
    forEach: ${{ vars.tenants }}
    needs: [db]
    tags: {tier: web}
    namespace: ${{ item }}
    chart: charts/app
    # A tenant may keep more values in a Secret of their own.
    valuesFrom: [{secret: app-values, key: values.yaml, optional: true}]
    values:
      host: ${{ item }}.${{ vars.domain }}
      databaseUrl: postgres://app:${{ vars.dbPassword | urlencode }}@db.platform:5432/${{ item }}
