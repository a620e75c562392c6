import pytest
from pydantic import ValidationError

from turngate_protocol.base import explain
from turngate_protocol.methods import SESSION_NEW


def test_a_union_is_explained_by_its_field_alone():
    with pytest.raises(ValidationError) as refusal:
        SESSION_NEW.params.model_validate({"cwd": "/", "patch": 7})
    assert explain(refusal.value) == (
        "patch: Input should be a valid list; patch: Input should be a valid string"
    )
