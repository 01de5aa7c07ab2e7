"""The JSON Schema that gives editors completion. It knows shapes; ``validation`` knows the rest."""

from datetime import timedelta
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from workflows.graph import durations, limits
from workflows.graph.schema import NODE_TYPES, Document


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, default: Any) -> Any:
        if isinstance(default, timedelta):
            return durations.show(default)
        return super().encode_default(default)


def generate() -> dict[str, Any]:
    schema = Document.model_json_schema(schema_generator=_Generator)
    schema["properties"]["$schema"] = {"type": "string"}
    schema["properties"]["nodes"] = {
        "type": "object",
        "minProperties": 1,
        "maxProperties": limits.NODES,
        "propertyNames": {"pattern": r"^[^:\[\]]+$", "maxLength": limits.NAME},
        "additionalProperties": {
            "type": "object",
            "properties": {"type": {"enum": list(NODE_TYPES), "default": "step"}},
            # Chosen by `type`, so that an editor offers, and complains of, one kind's options.
            "allOf": [
                {"if": _is(kind), "then": {"$ref": f"#/$defs/{model.__name__}"}}
                for kind, model in NODE_TYPES.items()
            ],
        },
    }
    return {"$schema": _Generator.schema_dialect, **schema, "title": "Workflow"}


def _is(kind: str) -> dict[str, Any]:
    return {"properties": {"type": {"const": kind}}, "required": [] if kind == "step" else ["type"]}
