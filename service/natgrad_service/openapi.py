"""The request bodies of the OpenAPI document. Those for settings are built from the registered kinds."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

import natgrad
from natgrad_service.protocol.messages import ChunkRequest

_REFERENCE = "#/components/schemas/{model}"
BINARY: dict[str, Any] = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def json_body(schema: str) -> dict[str, Any]:
    """For a route that reads its own body, so as to bound its size and parse it off the event loop."""
    return body({"application/json": {"schema": _reference(schema)}})


def body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def document(app: FastAPI) -> dict[str, Any]:
    spec = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
    schemas = spec["components"]["schemas"]
    schemas |= _request_schemas()
    for name in ("Info", "Updated"):
        schemas[name]["properties"]["config"] = _reference("LearnerConfig")
    spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{}, {"token": []}]
    return spec


def _request_schemas() -> dict[str, Any]:
    configs = {kind: learner.config_type for kind, learner in natgrad.kinds.items()}
    models: list[type[BaseModel]] = [*configs.values(), ChunkRequest]
    references, definitions = models_json_schema(
        [(model, "validation") for model in models], ref_template=_REFERENCE
    )
    schemas: dict[str, Any] = definitions["$defs"]
    by_kind = {kind: references[config, "validation"]["$ref"] for kind, config in configs.items()}
    live = []
    for kind, reference in by_kind.items():
        schema = schemas[reference.rpartition("/")[2]]
        schema["required"] = ["kind", *schema.get("required", [])]
        properties = {name: schema["properties"][name] for name in configs[kind].live_settings()}
        live.append(
            {"title": kind, "type": "object", "properties": properties, "additionalProperties": False}
        )
    schemas["LearnerConfig"] = {
        "oneOf": [{"$ref": reference} for reference in by_kind.values()],
        "discriminator": {"propertyName": "kind", "mapping": by_kind},
    }
    schemas["LiveSettings"] = {"anyOf": live}
    return schemas


def _reference(schema: str) -> dict[str, str]:
    return {"$ref": _REFERENCE.format(model=schema)}
