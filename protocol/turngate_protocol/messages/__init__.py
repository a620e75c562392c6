"""The params and results of the methods in `methods.py`, by subject. Import them from here."""

# ruff: noqa: F403
from turngate_protocol.messages.common import *
from turngate_protocol.messages.diagnostics import *
from turngate_protocol.messages.extensions import *
from turngate_protocol.messages.lifecycle import *
from turngate_protocol.messages.people import *
from turngate_protocol.messages.sessions import *
from turngate_protocol.messages.setup import *
from turngate_protocol.messages.turns import *
from turngate_protocol.messages.undo import *
