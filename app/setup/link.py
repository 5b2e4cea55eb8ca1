from app.runtime import Runtime


def announce(runtime: Runtime, port: int) -> None:
    pass
