"""Where the GitHub behind an API URL keeps its pages and its git repositories."""

from urllib.parse import urlsplit


def site_of(api_url: str) -> str:
    address = urlsplit(api_url.lower())
    host = address.netloc if address.path.strip("/") else address.netloc.removeprefix("api.")
    return f"{address.scheme}://{host}"


def on_same_server(clone_url: str, api_url: str) -> bool:
    """Only then may git be given the token."""
    return clone_url.lower().startswith(f"{site_of(api_url)}/")
