# GitHub gives no secrets to the runs of forks and Dependabot. When this one ends, ally.yml starts
# from the default branch, which has them. It finds this workflow by name, and reads nothing from it.
name: Ally relay

on:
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
      - closed
  pull_request_review_comment:
    types: [created]
  pull_request_review:
    types: [submitted]

permissions: {}

jobs:
  relay:
    name: Start Ally
    # The actor decides which secrets GitHub gives, and Ally grants nothing by it.
    if: >- # zizmor: ignore[bot-conditions]
      (github.event.pull_request.head.repo.id != github.event.repository.id
      || github.actor == 'dependabot[bot]')
      && (github.event_name == 'pull_request'
      || github.event.comment.in_reply_to_id
      || github.event.review.state == 'approved'
      || contains(github.event.comment.body, '/ally')
      || contains(github.event.comment.body, '@ally'))
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: "true"
