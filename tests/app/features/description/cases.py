import json
from pathlib import Path

_FILE = Path(__file__).parents[3] / "cases/templates.jsonl"
CASES = [json.loads(line) for line in _FILE.read_text("utf-8").splitlines()]
