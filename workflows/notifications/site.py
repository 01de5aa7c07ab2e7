"""Where the links in a notification point."""

from workflows import conf


def absolute(path: str) -> str | None:
    """``None`` without ``SITE_URL``: a worker has no request to take the host from."""
    site = conf.option("SITE_URL")
    return f"{site.rstrip('/')}{path}" if site else None
