- id: ally-review
  name: Ally review
  description: Review the staged changes, and stop the commit if a finding blocks.
  entry: ally review --staged
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
