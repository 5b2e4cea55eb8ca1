from aiohttp import web


def install(application: web.Application) -> None:
    pass
