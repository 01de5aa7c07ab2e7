"""Columns that behave alike on all three databases."""

from typing import TYPE_CHECKING, Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from workflows.graph import values

if TYPE_CHECKING:
    CharField = models.CharField[Any, Any]
    Field = models.Field[Any, Any]
else:
    CharField, Field = models.CharField, models.Field


class ExactField(CharField):
    """Text that is equal only to itself. MySQL's default ignores case and trailing spaces."""

    def db_parameters(self, connection: BaseDatabaseWrapper) -> dict[str, Any]:
        parameters = super().db_parameters(connection)
        if connection.vendor == "mysql":
            mariadb = getattr(connection, "mysql_is_mariadb", False)
            parameters["collation"] = "utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin"
        return parameters


class DataField(Field):
    """JSON kept as text, because ``jsonb`` would lose key order and the types of ``values``."""

    empty_strings_allowed = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"null": True, "editable": False, **kwargs})

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else values.decode(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else values.encode(value)

    def value_to_string(self, obj: models.Model) -> str:
        return values.encode(self.value_from_object(obj))

    def to_python(self, value: Any) -> Any:
        # Serializers hand back what value_to_string made, or a bare number or boolean.
        return values.decode(value) if isinstance(value, str) else value
