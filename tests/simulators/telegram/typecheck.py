"""An independent check of both sides: aiogram's types, which are generated from the Bot API."""

import json
from contextlib import suppress

from aiogram import methods, types
from pydantic import BaseModel, TypeAdapter

from tests.simulators.multipart import Upload

_NESTED = ("entities", "caption_entities", "reply_markup", "reply_parameters")


def check(telegram):
    """Every request, every result, and each update that a person's action made."""
    for call in telegram.calls:
        method = getattr(methods, call.method[0].upper() + call.method[1:])
        _has_no_unknown_field(method(**{k: _as_value(k, v) for k, v in call.params.items()}))
        if call.accepted and method is not methods.GetUpdates:
            _has_no_unknown_field(TypeAdapter(method.__returning__).validate_python(call.result))
    for update in telegram.made:
        _has_no_unknown_field(types.Update.model_validate(update))


def _as_value(name, value):
    if isinstance(value, Upload):
        return types.BufferedInputFile(value.data, value.name)
    if name in _NESTED:
        with suppress(TypeError):
            return json.loads(value)
    return value


def _has_no_unknown_field(value):
    if isinstance(value, BaseModel):
        assert not value.model_extra, f"{type(value).__name__} has no {value.model_extra}"
        value = list(vars(value).values())
    for member in value if isinstance(value, list) else ():
        _has_no_unknown_field(member)
