"""The plain values that the engine takes and gives."""
