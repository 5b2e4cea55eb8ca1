# Reviews pull requests with Ally, with no server. Before you merge this file and ally-relay.yml:
#   1. In both `uses:` lines, put the account that holds your copy of Ally, and a full commit SHA.
#   2. Make the secret that signs Ally's state:
#        openssl rand -hex 32 | gh secret set ALLY_SIGNING_SECRET
#   3. To add a model, set the variable ALLY_MODEL and your provider's key (see `env:` below).
name: Ally

on: # zizmor: ignore[dangerous-triggers] The pull request's code is never checked out or run.
  pull_request:
    types:
      - opened
      - reopened
      - synchronize
      - edited
      - ready_for_review
      - converted_to_draft
      - labeled
      - unlabeled
      - review_requested
      - closed
  issue_comment:
    types: [created, edited]
  pull_request_review_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  merge_group:
  workflow_run: # for forks and Dependabot
    workflows: [Ally relay]
    types: [completed]

permissions: {}

jobs:
  # GitHub does not say which pull request a fork's run was for, so Ally looks up its commit.
  find:
    name: Find the pull request
    if: github.event_name == 'workflow_run' && github.event.workflow_run.conclusion != 'skipped'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      pull-requests: read
    outputs:
      numbers: ${{ steps.ally.outputs.pull-requests }}
    steps:
      - id: ally
        uses: YOUR-ACCOUNT/ally@0000000000000000000000000000000000000000

  ally:
    name: Run Ally
    needs: find
    # Skips the runs that get no secrets, and comments that cannot be commands.
    if: >-
      !cancelled()
      && (needs.find.outputs.numbers
      || github.event_name == 'merge_group'
      || github.event_name == 'pull_request_target'
      || ((github.event.issue.pull_request
      || (github.event.pull_request.head.repo.id == github.event.repository.id
      && github.actor != 'dependabot[bot]'))
      && (github.event_name == 'pull_request'
      || github.event.comment.in_reply_to_id
      || github.event.review.state == 'approved'
      || contains(github.event.comment.body || github.event.review.body, '/ally')
      || contains(github.event.comment.body || github.event.review.body, '@ally'))))
    strategy:
      fail-fast: false
      matrix:
        number: >-
          ${{ fromJSON(needs.find.outputs.numbers
          || format('[{0}]', github.event.pull_request.number || github.event.issue.number || 0)) }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # On the job, so that a skipped comment takes no waiting run's place.
    concurrency:
      group: ally-${{ matrix.number || github.sha }}
      cancel-in-progress: false
    permissions:
      checks: read # what has already failed in CI
      contents: read # the commits and Ally's settings
      issues: read # the issues that a description links
      pull-requests: write # the report, replies and the state comment
      statuses: write # `Ally review` and `Ally description`
    steps:
      # Add no step that checks out or builds the pull request: this job holds secrets.
      - uses: YOUR-ACCOUNT/ally@0000000000000000000000000000000000000000
        with:
          signing-secret: ${{ secrets.ALLY_SIGNING_SECRET }}
          pull-request: ${{ matrix.number }}
        env:
          ALLY_MODEL: ${{ vars.ALLY_MODEL }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
