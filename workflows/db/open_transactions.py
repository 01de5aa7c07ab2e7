"""Transactions that were begun in raw SQL, of which Django knows nothing."""

import re
from collections.abc import Callable
from typing import Any

_OPEN, _FAILED = 2, 3  # libpq's transaction statuses
_BOUNDARY = re.compile(r"\s*(?:(BEGIN|START\s+TRANSACTION)|COMMIT|ROLLBACK(?!\s+TO))\b", re.I)


def watch(connection: Any) -> None:
    """MySQL's drivers do not say whether one is open, so there we read the statements."""

    def noting(execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if boundary := _BOUNDARY.match(sql):
            connection.connection.has_raw_transaction = bool(boundary[1])
        return execute(sql, *rest)

    if connection.vendor == "mysql":
        connection.execute_wrappers.append(noting)


def is_open(connection: Any) -> bool:
    driver = connection.connection
    if connection.vendor == "postgresql":
        return driver.info.transaction_status in (_OPEN, _FAILED)
    if connection.vendor == "sqlite":
        return bool(driver.in_transaction)
    return getattr(driver, "has_raw_transaction", False)


def has_failed(connection: Any) -> bool:
    """PostgreSQL then refuses every query, though the connection is sound."""
    is_connected = connection.vendor == "postgresql" and connection.connection is not None
    return is_connected and connection.connection.info.transaction_status == _FAILED
