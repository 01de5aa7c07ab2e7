"""PostgreSQL with psycopg 3: prepared statements, sent together with their BEGIN or COMMIT.

This goes round Django's cursor. ``statements`` decides when that is safe.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import count
from typing import Any
from uuid import UUID, uuid4

from psycopg import Connection, OperationalError, errors, generators
from psycopg.adapt import Buffer, Loader, PyFormat, Transformer
from psycopg.pq import ConnStatus, ExecStatus, TransactionStatus

_MOST_PREPARED = 100  # on one connection
_MOST_PARAMETERS = 200  # a statement with more is unlikely to come again
# A plan made for a nearly empty table must not be kept while that table grows.
_MOST_USES = 1_000


@dataclass(slots=True)
class _Prepared:
    name: bytes
    uses: int = 0


class Pipeline:
    """One connection's prepared statements."""

    def __init__(self, database: Any) -> None:
        self.time_zone = _time_zone(database)
        self._prepared: OrderedDict[str, _Prepared] = OrderedDict()
        self._stale: list[bytes] = []
        self._prefix = f"workflows_{uuid4().hex}"  # so that no other session's can be meant
        self._numbers = count()
        cursor = database.create_cursor()
        cursor.adapters.register_loader("timestamptz", _time_loader(database.timezone))
        self._transformer = Transformer(cursor)
        self._dumpers: dict[type, Callable[[Any], Any]] = {
            type(None): lambda value: None,
            list: lambda value: self._transformer.get_dumper(value, PyFormat.TEXT).dump(value),
            UUID: lambda value: b"%032x" % value.int,  # psycopg's own is written in Python
        }

    def run(
        self, connection: Connection[Any], statements: Sequence[tuple[str, Sequence[Any]]]
    ) -> list[Any]:
        """Run these in one round trip, and give each one's result."""
        batch = [(sql, self._dump(params)) for sql, params in statements]
        is_idle = connection.pgconn.transaction_status == TransactionStatus.IDLE
        if is_idle and not connection.autocommit:
            batch.insert(0, (_begin(connection), []))
        with connection.lock:
            try:
                results = self._exchange(connection, batch)
            except BaseException:
                connection.close()  # nothing tells how much was sent, or is still to be read
                raise
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise errors.error_from_result(result, connection.info.encoding)
        return results[-len(statements) :]

    def rows(self, result: Any) -> list[tuple[Any, ...]]:
        if not result.ntuples:
            return []
        self._transformer.set_pgresult(result)
        rows = self._transformer.load_rows(0, result.ntuples, tuple)
        self._transformer.set_pgresult(None)  # it may be large
        return rows

    def _dump(self, params: Sequence[Any]) -> list[Any]:
        """As text. The server knows each one's type from where it stands."""
        dumpers = self._dumpers
        for value in params:
            if type(value) not in dumpers:
                dumpers[type(value)] = self._transformer.get_dumper(value, PyFormat.TEXT).dump
        return [dumpers[type(value)](value) for value in params]

    def _exchange(self, connection: Connection[Any], batch: list[tuple[str, Any]]) -> list[Any]:
        """The result of each statement, or else of the first command that failed."""
        pgconn = connection.pgconn
        pgconn.enter_pipeline_mode()
        sent: list[str | None] = []  # for each command: the SQL that it prepares, or None
        wanted = []
        while self._stale:
            pgconn.send_query_params(b"DEALLOCATE " + self._stale.pop(), None)
            sent.append(None)
        for sql, params in batch:
            if len(params) > _MOST_PARAMETERS:
                pgconn.send_query_params(_numbered(sql, len(params)), params)
            else:
                if sql not in self._prepared:
                    pgconn.send_prepare(self._name(sql), _numbered(sql, len(params)))
                    sent.append(sql)
                pgconn.send_query_prepared(self._use(sql), params)
            wanted.append(len(sent))
            sent.append(None)
        pgconn.pipeline_sync()
        results = connection.wait(_answers(pgconn))
        pgconn.exit_pipeline_mode()
        for new, result in zip(sent, results, strict=True):
            if new and result.status != ExecStatus.COMMAND_OK:
                self._prepared.pop(new, None)
        while len(self._prepared) > _MOST_PREPARED:
            self._stale.append(self._prepared.popitem(last=False)[1].name)
        for sql, _params in batch:
            if sql in self._prepared and self._prepared[sql].uses >= _MOST_USES:
                self._stale.append(self._prepared.pop(sql).name)
        failed = [result for result in results if result.status == ExecStatus.FATAL_ERROR]
        return failed or [results[index] for index in wanted]

    def _name(self, sql: str) -> bytes:
        self._prepared[sql] = _Prepared(f"{self._prefix}_{next(self._numbers)}".encode())
        return self._prepared[sql].name

    def _use(self, sql: str) -> bytes:
        self._prepared.move_to_end(sql)
        self._prepared[sql].uses += 1
        return self._prepared[sql].name


def of(database: Any) -> Pipeline:
    """It is kept on the driver's connection, which may outlive Django's in a pool."""
    found = getattr(database.connection, "workflows_pipeline", None)
    if found is None or found.time_zone != _time_zone(database):
        found = database.connection.workflows_pipeline = Pipeline(database)
    return found


def _time_zone(database: Any) -> tuple[Any, str]:
    return database.timezone, database.timezone_name


def _time_loader(zone: tzinfo | None) -> type[Loader]:
    """It gives what Django's does, which is written in Python and takes five times as long."""

    class TimeLoader(Loader):
        def load(self, data: Buffer) -> datetime:
            return datetime.fromisoformat(str(data, "ascii")).replace(tzinfo=zone)

    return TimeLoader


def _begin(connection: Connection[Any]) -> str:
    if level := connection.isolation_level:
        return f"BEGIN ISOLATION LEVEL {level.name.replace('_', ' ')}"
    return "BEGIN"


def _numbered(sql: str, parameters: int) -> bytes:
    return (sql % tuple(f"${number}" for number in range(1, parameters + 1))).encode()


def _answers(pgconn: Any) -> Any:
    """For ``Connection.wait``: send what is buffered, and read up to the pipeline's end."""
    yield from generators.send(pgconn)
    results: list[Any] = []
    while True:
        some = yield from generators.fetch_many(pgconn)
        if pgconn.status == ConnStatus.BAD:
            raise OperationalError(pgconn.error_message.decode(errors="replace"))
        if some and some[0].status == ExecStatus.PIPELINE_SYNC:
            return results
        results += some
