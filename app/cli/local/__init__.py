"""`ally review`: the engine, run on a checkout or a pull request from a terminal."""
