"""Keeps reads off the host's replicas, which may lag behind what was approved or done."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from django.db import router
from django.db.models import Model

_avoided = ContextVar("replicas_are_avoided", default=False)


class _Router:
    def db_for_read(self, model: type[Model], **hints: Any) -> str | None:
        return router.db_for_write(model, **hints) if _avoided.get() else None


_ROUTER = _Router()


def avoided() -> AbstractContextManager[None]:
    """Within this, each model is read from the database that it is written to."""
    return _steered() if router.routers else nullcontext()


@contextmanager
def _steered() -> Iterator[None]:
    # The queries are the host's code, so only a router can steer them.
    if router.routers[0] is not _ROUTER:
        router.routers = [_ROUTER, *router.routers]
    token = _avoided.set(True)
    try:
        yield
    finally:
        _avoided.reset(token)
