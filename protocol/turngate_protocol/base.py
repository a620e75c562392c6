"""What all wire types share: camelCase names, immutability, and readable validation errors."""

from typing import Annotated, Any, NoReturn, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic.functional_validators import AfterValidator

Json = dict[str, Any]

MAX_DEPTH = 100


def _empty_list_as_object(value: object) -> object:
    # Lua has one empty table, and encodes it as [].
    return {} if value == [] else value


def _refuse_change(*_: object, **__: object) -> NoReturn:
    raise TypeError("a payload is frozen; pass on a changed copy, made with payload.replace(...)")


class _FrozenDict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = _refuse_change
    clear = pop = popitem = setdefault = update = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # so that copies can be changed


class FrozenList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def freeze(value: Any, /, *, depth: int = 0) -> Any:
    """A deep copy of JSON that cannot be changed, so what was judged is what runs."""
    if depth > MAX_DEPTH:
        raise ValueError(f"nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict):
        return _FrozenDict({key: freeze(item, depth=depth + 1) for key, item in value.items()})
    if isinstance(value, list):
        return FrozenList([freeze(item, depth=depth + 1) for item in value])
    return value


JsonObject = Annotated[Json, BeforeValidator(_empty_list_as_object), AfterValidator(freeze)]


class Wire(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,  # a process pays only for the types that it uses
    )

    @model_validator(mode="before")
    @classmethod
    def _accept_empty_list(cls, value: object) -> object:
        return _empty_list_as_object(value)

    def to_wire(self) -> Json:
        return self.model_dump(exclude_none=True)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        if unknown := changes.keys() - self.__dict__.keys():
            raise TypeError(f"{type(self).__name__} has no field {', '.join(unknown)}")
        return self.model_validate({**self.__dict__, **changes})


def _path(location: tuple[int | str, ...]) -> list[str]:
    """Without pydantic's own names for the members of a union."""
    parts = map(str, location)
    return [part for part in parts if not part.startswith(("list[", "function-", "constrained-"))]


def explain(error: ValidationError) -> str:
    """What was wrong and where, in one line that does not repeat the input."""
    problems = [
        f"{'.'.join(_path(item['loc']))}: {item['msg']}".removeprefix(": ")
        for item in error.errors()[:5]
    ]
    return "; ".join(problems).replace("Value error, ", "")
