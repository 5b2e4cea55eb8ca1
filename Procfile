web: python -m ally serve
worker: python -m ally worker
