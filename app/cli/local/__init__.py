"""`ally review` and `ally check`: the engine and the description check, run from a terminal."""
