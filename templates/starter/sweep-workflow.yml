# Asks an Ally server to sweep, for a host that sleeps or has its own schedule turned off.
# Set the variable ALLY_URL to the server's address, and the secret ALLY_ADMIN_TOKEN.
name: Ally sweep

on:
  schedule:
    - cron: "7,22,37,52 * * * *"
  workflow_dispatch:

permissions: {}

concurrency: ally-sweep

jobs:
  sweep:
    name: Sweep
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - name: Call the server
        env:
          ALLY_URL: ${{ vars.ALLY_URL }}
          ALLY_ADMIN_TOKEN: ${{ secrets.ALLY_ADMIN_TOKEN }}
        # `failures` names repositories, so it stays out of a log that may be public.
        run: |
          printf 'Authorization: Bearer %s' "$ALLY_ADMIN_TOKEN" |
            curl --silent --show-error --fail --retry 3 --request POST --header @- \
              --output counts.json "${ALLY_URL%/}/sweep"
          jq 'del(.failures)' counts.json
          jq --exit-status '.failed == 0' counts.json > /dev/null
