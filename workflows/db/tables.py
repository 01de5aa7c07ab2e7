"""One model's rows, read and written as ordinary instances, with no model signals."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, models
from django.db.models.base import ModelState
from django.db.models.constants import OnConflict
from pydantic_core import to_json

from workflows.db.statements import Lock, Rows, Statement, database, fetch, locking, marks
from workflows.graph import values
from workflows.models import large_values
from workflows.models.fields import DataField
from workflows.models.large_values import LargeDataField

M = TypeVar("M", bound=models.Model)
Row = dict[str, Any]

# Within SQLite's limit on parameters, and MySQL's on the size of a packet.
_MOST_ROWS = 500
_MOST_CHARACTERS = 2_000_000


class Table(Generic[M]):
    def __init__(self, model: type[M]) -> None:
        db = database()
        self.model = model
        self.name = db.ops.quote_name(model._meta.db_table)
        self.fields = {field.attname: field for field in model._meta.concrete_fields}
        self.columns = {name: db.ops.quote_name(f.column) for name, f in self.fields.items()}
        self._postgresql = db.vendor == "postgresql"
        self._keys = [field.attname for field in model._meta.pk_fields]
        self._select = f"SELECT {','.join(self.columns.values())} FROM {self.name} WHERE "
        self._defaults = {
            name: field.default if field.has_default() and not callable(field.default) else None
            for name, field in self.fields.items()
        }
        self._writers = {n: w for n, f in self.fields.items() if (w := _writer(f, db.vendor))}
        self._readers = {n: r for n, f in self.fields.items() if (r := _reader(f))}
        self._plans: dict[tuple[str, ...], tuple[list[str], str]] = {}

    def new(self, **given: Any) -> M:
        return self._instance({**self._defaults, **given})

    def param(self, name: str, value: Any) -> Any:
        write = self._writers.get(name)
        return write(value) if write and value is not None else value

    def value(self, name: str, stored: Any) -> Any:
        read = self._readers.get(name)
        return read(stored) if read and stored is not None else stored

    def among(self, name: str, items: Iterable[Any]) -> Statement:
        params = [self.param(name, item) for item in items if item is not None]
        if self._postgresql and len(params) > 1:
            return f"{self.columns[name]} = ANY(%s)", [params]
        return f"{self.columns[name]} IN {marks(params)}", params

    def query(self, where: str, params: Sequence[Any], lock: Lock = "") -> Statement:
        return self._select + where + locking(lock), params

    def read(self, stored: Rows) -> list[M]:
        rows = [dict(zip(self.fields, each, strict=True)) for each in stored]
        _convert(rows, self._readers.items())
        return [self._instance(row) for row in rows]

    def select(self, where: str, params: Sequence[Any], lock: Lock = "") -> list[M]:
        return self.read(fetch(*self.query(where, params, lock)))

    def having(self, name: str, items: Iterable[Any], lock: Lock = "") -> list[M]:
        """The rows in which this column has one of these values."""
        return self.select(*self.among(name, items), lock)

    def save(self, instances: Collection[M], update: tuple[str, ...] = ()) -> Iterator[Statement]:
        """Insert rows. With ``update``, a row that exists has those columns overwritten, and
        other nullable columns are not sent: this is the one multi-row UPDATE that is portable."""
        sent, on_conflict = self._plans.get(update) or self._plan(update)
        dicts = [instance.__dict__ for instance in instances]
        rows = [{name: each[name] for name in sent if each[name] is not None} for each in dicts]
        present = set().union(*rows)  # a column that is left out is null
        names = [name for name in sent if name in present]
        _convert(rows, [(name, self._writers[name]) for name in present & self._writers.keys()])
        columns = ",".join([self.columns[name] for name in names])
        head = f"INSERT INTO {self.name} ({columns}) "
        if self._postgresql and len(rows) > 2:  # one parameter: the driver's cost is per parameter
            source = f"SELECT {columns} FROM json_populate_recordset(NULL::{self.name}, %s)"
            yield head + source + on_conflict, [to_json(rows, fallback=str).decode()]
            return
        for chunk in _chunks(rows):
            source = "VALUES " + ",".join([marks(names)] * len(chunk))
            yield head + source + on_conflict, [row.get(name) for row in chunk for name in names]

    def update(self, row: M, names: Sequence[str]) -> Statement:
        changes = ",".join([f"{self.columns[name]}=%s" for name in names])
        where = " AND ".join([f"{self.columns[name]}=%s" for name in self._keys])
        params = [self.param(name, row.__dict__[name]) for name in (*names, *self._keys)]
        return f"UPDATE {self.name} SET {changes} WHERE {where}", params

    def _plan(self, update: tuple[str, ...]) -> tuple[list[str], str]:
        sent = [n for n, f in self.fields.items() if not update or not f.null or n in update]
        changed = [name for name in update if name not in self._keys]
        suffix = database().ops.on_conflict_suffix_sql(None, OnConflict.UPDATE, changed, self._keys)
        self._plans[update] = sent, f" {suffix}" if update else ""
        return self._plans[update]

    def _instance(self, row: Row) -> M:
        instance = self.model.__new__(self.model)
        row["_state"] = state = ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        instance.__dict__ = row
        return instance


def _convert(rows: list[Row], converters: Iterable[tuple[str, Callable[[Any], Any]]]) -> None:
    for name, convert in converters:
        for row in rows:
            if row.get(name) is not None:
                row[name] = convert(row[name])


def _chunks(rows: list[Row]) -> Iterator[list[Row]]:
    first = size = 0
    for index, row in enumerate(rows, 1):
        size += sum([len(value) for value in row.values() if type(value) is str])
        if index == len(rows) or index - first == _MOST_ROWS or size > _MOST_CHARACTERS:
            yield rows[first:index]
            first, size = index, 0


def _writer(field: Any, vendor: str) -> Callable[[Any], Any] | None:
    kind = getattr(field, "target_field", field)
    if isinstance(kind, LargeDataField):
        return large_values.encode
    if isinstance(kind, DataField):
        return values.encode
    if isinstance(kind, models.CharField | models.TextField):
        return str  # an enum's member becomes its value
    native = vendor == "postgresql" and type(kind) in (models.UUIDField, models.DateTimeField)
    if native or isinstance(kind, models.IntegerField | models.BooleanField):
        return None
    return lambda value: field.get_db_prep_save(value, database())


def _reader(field: Any) -> Callable[[Any], Any] | None:
    if isinstance(field, LargeDataField):
        return large_values.decode
    if isinstance(field, DataField):
        return values.decode
    column = field.get_col(field.model._meta.db_table)
    converters = database().ops.get_db_converters(column) + column.get_db_converters(database())

    def read(value: Any) -> Any:
        db = database()
        for convert in converters:
            value = convert(value, column, db)
        return value

    return read if converters else None


_tables: dict[type[Any], Table[Any]] = {}


def table(model: type[M]) -> Table[M]:
    if model not in _tables:
        _tables[model] = Table(model)
    return _tables[model]
