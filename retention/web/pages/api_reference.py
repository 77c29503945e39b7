"""The OpenAPI description as a page."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from retention.web.api.description import description

Schema = dict[str, Any]

_DEEPEST = 3


class Field(NamedTuple):
    name: str
    type: str
    required: bool
    help: str


@require_safe
def api_reference(request: HttpRequest) -> HttpResponse:
    groups = defaultdict(list)
    for path, operations in description()["paths"].items():
        for method, operation in operations.items():
            groups[operation["tags"][0]].append(
                {"method": method.upper(), "path": path, **_explain(operation)}
            )
    context = {"groups": sorted(groups.items()), "public_url": settings.RETENTION_PUBLIC_URL}
    return render(request, "web/api_reference.html", context)


def _explain(operation: Schema) -> dict[str, Any]:
    query = [
        Field(
            each["name"], _type_of(each["schema"]), each.get("required", False), each.get("description", "")
        )
        for each in operation.get("parameters", ())
        if each["in"] == "query"
    ]
    answers = [
        (status, ", ".join(answer.get("content", ())), _fields_of(_json_of(answer)))
        for status, answer in operation["responses"].items()
        if status.startswith("2")
    ]
    body = _fields_of(_json_of(operation.get("requestBody", {})))
    return {"help": operation.get("description", ""), "query": query, "body": body, "answers": answers}


def _json_of(message: Schema) -> Schema:
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def _resolved(schema: Schema) -> Schema:
    if "$ref" in schema:
        return description()["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if parts := schema.get("allOf") or schema.get("oneOf"):
        return {**_resolved(parts[0]), **schema}
    return schema


def _fields_of(schema: Schema, prefix: str = "") -> list[Field]:
    """Nested objects are flattened: `left_out.held`, `results[].id`."""
    schema, fields = _resolved(schema), []
    for name, declared in schema.get("properties", {}).items():
        inner = _resolved(declared)
        required = name in schema.get("required", ())
        fields.append(Field(prefix + name, _type_of(inner), required, declared.get("description", "")))
        if prefix.count(".") < _DEEPEST:
            fields += _fields_of(
                inner.get("items", inner), f"{prefix}{name}{'[]' if 'items' in inner else ''}."
            )
    return fields


def _type_of(schema: Schema) -> str:
    schema = _resolved(schema)
    if "enum" in schema:
        name = " | ".join(map(str, schema["enum"]))
    elif "items" in schema:
        name = f"[{_type_of(schema['items'])}]"
    else:
        name = schema.get("format") or schema.get("type", "any")
    return f"{name} | null" if schema.get("nullable") else name
