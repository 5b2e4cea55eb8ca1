# Reviews pull requests with Ally, with no server. Before you merge this file:
#   1. Under `uses:`, put the account that holds your copy of Ally, and a full commit SHA of it.
#   2. Make the secret that signs Ally's state:
#        openssl rand -hex 32 | gh secret set ALLY_SIGNING_SECRET
#   3. To add a model, set the variable ALLY_MODEL and your provider's key (see `env:` below).
name: Ally

on: # zizmor: ignore[dangerous-triggers] The pull request's code is never checked out or run.
  pull_request_target:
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

permissions: {}

jobs:
  ally:
    name: Run Ally
    # Skips what cannot be a command, and a fork's reviews and threads, which get no secrets.
    if: >-
      !(github.event.comment || github.event.review)
      || ((github.event.issue.pull_request
      || github.event.pull_request.head.repo.id == github.event.repository.id)
      && (github.event.comment.in_reply_to_id
      || github.event.review.state == 'approved'
      || contains(github.event.comment.body || github.event.review.body, '/ally')
      || contains(github.event.comment.body || github.event.review.body, '@ally')))
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # On the job, so that a skipped comment takes no waiting run's place.
    concurrency:
      group: ally-${{ github.event.pull_request.number || github.event.issue.number || github.sha }}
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
        env:
          ALLY_MODEL: ${{ vars.ALLY_MODEL }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
