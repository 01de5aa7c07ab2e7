"""Portable SQL for the hot paths, where building an ORM query costs more than running it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import Any, Generic, Literal, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState
from django.db.models.constants import OnConflict

from workflows.graph import values
from workflows.models.fields import DataField

M = TypeVar("M", bound=models.Model)
Statement = tuple[str, Sequence[Any]]
Lock = Literal["", "wait", "skip"]

# Within SQLite's limit on parameters, and MySQL's on the size of a packet.
_MOST_PARAMETERS = 30_000
_MOST_CHARACTERS = 2_000_000


def database() -> Any:
    return connections[DEFAULT_DB_ALIAS]


def fetch(sql: str, params: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    with database().cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def execute(statements: Sequence[Statement]) -> int:
    """Run statements in order. Returns the rows changed, if there is just one statement."""
    with database().cursor() as cursor:
        if len(statements) > 1 and sends_many():
            joined = ";".join(sql for sql, _ in statements)
            statements = [(joined, [each for _, params in statements for each in params])]
        for sql, params in statements:
            cursor.execute(sql, params)
        return int(cursor.rowcount)


def sends_many() -> bool:
    """Whether ``execute`` makes one round trip, which the database then treats as atomic."""
    db = database()
    return bool(db.vendor == "postgresql" and not db.features.uses_server_side_binding)


def marks(items: Collection[Any]) -> str:
    return f"({','.join(['%s'] * len(items)) or 'NULL'})"


def locking(lock: Lock) -> str:
    """SQLite has no row locks: there, ``engine.transactions`` takes the one write lock."""
    if not lock or not database().features.has_select_for_update:
        return ""
    return " FOR UPDATE SKIP LOCKED" if lock == "skip" else " FOR UPDATE"


class Table(Generic[M]):
    """Reads and writes one model's rows as ordinary instances, sending no model signals."""

    def __init__(self, model: type[M]) -> None:
        db = database()
        self.model = model
        self.name = db.ops.quote_name(model._meta.db_table)
        self.fields = {field.attname: field for field in model._meta.concrete_fields}
        self.columns = {name: db.ops.quote_name(f.column) for name, f in self.fields.items()}
        self._keys = [field.attname for field in model._meta.pk_fields]
        self._select = f"SELECT {','.join(self.columns.values())} FROM {self.name} WHERE "
        self._defaults = {
            name: field.default if field.has_default() and not callable(field.default) else None
            for name, field in self.fields.items()
        }
        self._writers = {n: w for n, f in self.fields.items() if (w := _writer(f, db.vendor))}
        self._readers = {n: r for n, f in self.fields.items() if (r := _reader(f))}

    def new(self, **given: Any) -> M:
        row = self.model.__new__(self.model)
        state = ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        row.__dict__ = {**self._defaults, **given, "_state": state}
        return row

    def param(self, name: str, value: Any) -> Any:
        write = self._writers.get(name)
        return write(value) if write and value is not None else value

    def value(self, name: str, stored: Any) -> Any:
        read = self._readers.get(name)
        return read(stored) if read and stored is not None else stored

    def among(self, name: str, items: Iterable[Any]) -> Statement:
        params = [self.param(name, item) for item in items]
        return f"{self.columns[name]} IN {marks(params)}", params

    def select(self, where: str, params: Sequence[Any], lock: Lock = "") -> list[M]:
        rows = []
        for stored in fetch(self._select + where + locking(lock), params):
            found = dict(zip(self.fields, stored, strict=True))
            for name, read in self._readers.items():
                if found[name] is not None:
                    found[name] = read(found[name])
            rows.append(self.new(**found))
        return rows

    def save(self, rows: Collection[M], update: Sequence[str] = ()) -> Iterator[Statement]:
        """Insert rows. With ``update``, a row that exists has those columns overwritten, and
        other nullable columns are not sent: this is the one multi-row UPDATE that is portable."""
        dicts = [row.__dict__ for row in rows]
        names = [
            name
            for name, field in self.fields.items()
            if (not update or not field.null or name in update)
            and any(each[name] is not None for each in dicts)
        ]
        head = f"INSERT INTO {self.name} ({','.join(self.columns[n] for n in names)}) VALUES "
        tail = self._on_conflict(tuple(update)) if update else ""
        for count, params in self._chunks(dicts, names) if dicts else ():
            yield head + ",".join([marks(names)] * count) + tail, params

    def update(self, row: M, names: Sequence[str]) -> Statement:
        changes = ",".join(f"{self.columns[name]}=%s" for name in names)
        where = " AND ".join(f"{self.columns[name]}=%s" for name in self._keys)
        params = [self.param(name, row.__dict__[name]) for name in (*names, *self._keys)]
        return f"UPDATE {self.name} SET {changes} WHERE {where}", params

    @cache  # noqa: B019 (there is one table per model, for good)
    def _on_conflict(self, update: tuple[str, ...]) -> str:
        changed = [name for name in update if name not in self._keys]
        suffix = database().ops.on_conflict_suffix_sql(None, OnConflict.UPDATE, changed, self._keys)
        return f" {suffix}"

    def _chunks(
        self, dicts: list[dict[str, Any]], names: list[str]
    ) -> Iterator[tuple[int, list[Any]]]:
        pick = itemgetter(*names)
        writers = [(i, self._writers[n]) for i, n in enumerate(names) if n in self._writers]
        params: list[Any] = []
        size = 0
        for each in dicts:
            row = list(pick(each))
            for index, write in writers:
                if row[index] is not None:
                    row[index] = written = write(row[index])
                    size += len(written) if type(written) is str else 0
            params += row
            if size > _MOST_CHARACTERS or len(params) > _MOST_PARAMETERS:
                yield len(params) // len(names), params
                params, size = [], 0
        if params:
            yield len(params) // len(names), params


def _writer(field: Any, vendor: str) -> Callable[[Any], Any] | None:
    kind = getattr(field, "target_field", field)
    if isinstance(kind, DataField):
        return values.encode
    if isinstance(kind, models.CharField | models.TextField):
        return str  # an enum's member becomes its value
    native = vendor == "postgresql" and type(kind) in (models.UUIDField, models.DateTimeField)
    if native or isinstance(kind, models.IntegerField | models.BooleanField):
        return None
    return lambda value: field.get_db_prep_save(value, database())


def _reader(field: Any) -> Callable[[Any], Any] | None:
    if isinstance(field, DataField):
        return values.decode
    column = field.get_col(field.model._meta.db_table)
    converters = database().ops.get_db_converters(column) + column.get_db_converters(database())

    def read(value: Any) -> Any:
        for convert in converters:
            value = convert(value, column, database())
        return value

    return read if converters else None


_tables: dict[type[Any], Table[Any]] = {}


def table(model: type[M]) -> Table[M]:
    if model not in _tables:
        _tables[model] = Table(model)
    return _tables[model]
