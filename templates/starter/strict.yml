description:
  require:
    sections:
      - Thinking Path
      - Linked Issues
      - What Changed
      - Verification
      - Risks
      - Model Used
    boxes:
      - searched for duplicates
