"""A table of a scenario, and the kinds of value that many tables share."""

import keyword
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tissue.errors import suggest


def _name(text: str) -> str:
    if not (text.isidentifier() and len(text) <= 64):
        raise ValueError(f"'{text}' cannot be a name. Use up to 64 letters, digits and _, a letter first")
    if keyword.iskeyword(text):
        raise ValueError(f"'{text}' is a reserved word. Write '{text}_', or choose another name")
    return text


Name = Annotated[str, AfterValidator(_name)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(ge=0, le=1)]


class UnknownKeyError(ValueError):
    def __init__(self, key: str, hint: str) -> None:
        super().__init__(f"unknown key. {hint}")
        self.key = key


class Section(BaseModel):
    """A table of a scenario. It takes no unknown key, and no value of another type."""

    model_config = ConfigDict(strict=True, validate_default=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise UnknownKeyError(key, suggest(key, cls.model_fields))
        return table
