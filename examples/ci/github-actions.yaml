# Posts a plan on each pull request, and applies that very plan when the pull request is merged.
#
# The runner needs `deployer`, `gh`, and a kubeconfig with the context of the environment `prod`. Making a plan sends dry
# runs, which Kubernetes allows only to those who may write. So let only trusted people open pull requests here.
name: platform

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]

permissions:
  actions: read
  contents: read
  pull-requests: write

env:
  GH_TOKEN: ${{ github.token }}
  SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}

jobs:
  plan:
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - env:
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          deployer ensure-stack -f stack.yaml -e prod --prune --plan-out plan.json
          deployer plan show plan.json -o markdown > plan.md
          gh pr comment "$NUMBER" --body-file plan.md
      - uses: actions/upload-artifact@v4
        with: {name: plan, path: plan.json}

  apply:
    if: github.event_name == 'push'
    runs-on: self-hosted
    concurrency: prod
    steps:
      - uses: actions/checkout@v4
      - name: Get the plan of the pull request's last commit
        run: |
          head=$(gh api "repos/{owner}/{repo}/commits/$GITHUB_SHA/pulls" --jq '.[0].head.sha')
          run=$(gh run list --workflow platform --event pull_request --commit "$head" --status success \
            --json databaseId --jq '.[0].databaseId')
          gh run download "$run" --name plan
      # If another change has reached the cluster since the plan was made, this refuses and writes nothing.
      - run: |
          deployer ensure-stack -f stack.yaml -e prod --prune --plan plan.json --description "$GITHUB_SHA"
