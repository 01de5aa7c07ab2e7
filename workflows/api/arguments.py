"""What a caller gives, read by fields that guess nothing and heed no setting of the host's."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from workflows import clock
from workflows.exceptions import InvalidInput
from workflows.graph import limits
from workflows.graph.spelling import suggest
from workflows.graph.values import scrub
from workflows.reading import shapes


class Arguments(serializers.Serializer[Any]):
    """What a caller gives. A misspelt name is refused, never ignored."""

    def to_internal_value(self, data: Mapping[str, Any]) -> Any:
        unknown = [scrub(name, 80) for name in data if name not in self.fields][:20]
        if unknown:
            message, names = _("There is no such field."), list(self.fields)
            raise serializers.ValidationError(
                {name: [f"{message} {suggest(name, names)}"] for name in unknown}
            )
        return super().to_internal_value(data)

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        if not isinstance(data, Mapping):
            raise InvalidInput(_("The body must be a JSON object."))
        return dict(cls().run_validation(data))


class Text(serializers.CharField):
    default_error_messages = {"invalid": gettext_lazy("Expected text.")}

    def __init__(self, max_length: int = limits.NAME, **options: Any) -> None:
        super().__init__(max_length=max_length, trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        if self.max_length and len(data) > self.max_length:  # before each character is looked at
            self.fail("max_length", max_length=self.max_length)
        return data


def remark() -> Text:
    """An optional comment or reason."""
    return Text(limits.COMMENT, required=False, allow_blank=True)


@extend_schema_field({"oneOf": [{"type": "string", "minLength": 1}, {"type": "integer"}]})
class Key(Text):
    """A primary key, a business key or an id: 42 and "42" are the same."""

    default_error_messages = {"invalid": gettext_lazy("Expected text or a whole number.")}

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(str(data) if type(data) is int else data)


class Id(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str) or data not in self.choices:
            raise serializers.ValidationError(_("Choose from: %s.") % ", ".join(self.choices))
        return data


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            self.fail("invalid")
        return data


class Many(serializers.ListField):
    def __init__(self, child: Any, **options: Any) -> None:
        super().__init__(child=child, max_length=limits.BULK, **options)

    def run_child_validation(self, data: Any) -> Any:
        if len(data) > limits.BULK:  # before each item is looked at
            self.fail("max_length", max_length=limits.BULK)
        return super().run_child_validation(data)


class Moment(shapes.Moment):
    """A time with no offset is in the host's ``TIME_ZONE``, and a date is its midnight."""

    default_error_messages = {
        "invalid": gettext_lazy(
            "Expected a time such as 2030-01-31T09:00:00Z, in the years 1970 to 9000. "
            "In a URL, write + as %2B."
        )
    }

    def to_internal_value(self, data: Any) -> date:
        try:
            moment = datetime.fromisoformat(data)
        except (TypeError, ValueError):
            self.fail("invalid")
        if not 1970 <= moment.year <= 9000:
            self.fail("invalid")
        return clock.storable(moment)


@extend_schema_field({"anyOf": [{"type": "string", "format": f} for f in ("date-time", "date")]})
class DayOrMoment(Moment):
    def to_internal_value(self, data: Any) -> date:
        moment = super().to_internal_value(data)
        try:
            return date.fromisoformat(data)
        except ValueError:
            return moment
