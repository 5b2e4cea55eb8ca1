# The GitHub App's manifest. docs/security.md says why each permission is needed.
name: Ally
description: Reviews each pull request at one exact commit, and tracks findings until they are settled.
public: false
default_permissions:
  metadata: read
  contents: read
  pull_requests: write
  checks: write
  issues: read
  merge_queues: read
  members: read
default_events:
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - pull_request_review_thread
  - issue_comment
  - merge_group
  - push
  - repository
