"""Settings: immutable, strict about names, and explicit about which may change while running."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from natgrad.errors import ConfigError

# Passed as a field's `json_schema_extra`, so that the schema shows it too.
LIVE: dict[str, Any] = {"live": True}
# A thousand wrong settings need not make a message of a thousand lines.
_MOST_PROBLEMS = 8
# Nor need a million be gone through, at a kilobyte each.
MOST_SETTINGS = 64
# Pydantic's text may quote a value of any length.
_LONGEST_PROBLEM = 300


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a whole number")
    return value


# A mask of True and False must not pass for the indices 1 and 0.
Count = Annotated[int, BeforeValidator(_refuse_bool)]
# `Count | None` would lose its bounds in the JSON schema.
OptionalCount = Annotated[int | None, BeforeValidator(_refuse_bool)]


def given(**arguments: Any) -> dict[str, Any]:
    """A constructor's positional settings, less those left out, which the config then reports as required."""
    return {name: value for name, value in arguments.items() if value is not None}


class Settings(BaseModel):
    """A group of settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_crowd(cls, settings: Any) -> Any:
        if isinstance(settings, Mapping) and len(settings) > MOST_SETTINGS:
            raise ValueError(f"expected at most {MOST_SETTINGS} settings, not {len(settings)}")
        return settings


class Config(Settings):
    """All the settings of a learner. Each kind narrows `kind` to its own name."""

    kind: str
    frozen: bool = Field(
        default=False, description="Apply the weights without learning.", json_schema_extra=LIVE
    )

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problems = error.errors(include_url=False)[:_MOST_PROBLEMS]
            raise ConfigError("; ".join(cls._explain(problem) for problem in problems)) from None

    @classmethod
    def live_settings(cls) -> list[str]:
        """The names that `update` accepts."""
        return [name for name, field in cls.model_fields.items() if field.json_schema_extra == LIVE]

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with live settings replaced."""
        live = self.live_settings()
        for name in changes:
            if name in type(self).model_fields and name not in live:
                raise ConfigError(f"{name} cannot change while running; these can: {', '.join(live)}")
        return self.parse({**dict(self), **changes})

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            known = f" (known: {', '.join(cls.model_fields)})" if len(problem["loc"]) == 1 else ""
            return f"unknown setting {name!r:.80}{known}"
        if problem["type"] == "missing":
            return f"{name} is required"
        message: str = problem["msg"].removeprefix("Value error, ")[:_LONGEST_PROBLEM]
        return f"{name}: {message}, got {problem['input']!r:.80}" if name else message
