"""Holding the API's answers to its own OpenAPI description."""

from jsonschema import Draft202012Validator

from retention.web.api.schema import description


def as_described(response, route):
    """The body, once it is known to match what `route` (such as "runs/{id}/") promises for this status."""
    operation = description()["paths"][f"/api/v1/{route}"][response.request["REQUEST_METHOD"].lower()]
    schema = operation["responses"][str(response.status_code)]["content"]["application/json"]["schema"]
    Draft202012Validator(_strict({**schema, "components": description()["components"]})).validate(
        response.json()
    )
    return response.json()


def _strict(node):
    """OpenAPI 3.0 as JSON Schema, with no room for a field that it does not name."""
    if isinstance(node, list):
        return [_strict(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {key: _strict(value) for key, value in node.items()}
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return {"anyOf": [schema, {"type": "null"}]} if schema.get("nullable") is True else schema
