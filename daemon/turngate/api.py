"""All that a plugin needs. The bundled plugins import nothing else of the daemon."""

from turngate.agent.limits import LIMITS, Limits
from turngate.agent.prompt import ATTACHERS, PROMPT, Section
from turngate.agent.services import COMPACTOR, OUTPUT_READER, REQUEST_STARTING, NextRequest
from turngate.agent.subagents import run_subagent
from turngate.kernel.checks import CHECKS, Check, Finding
from turngate.kernel.context import Context, Service, Slot
from turngate.kernel.failures import HandlerError, HookFailure
from turngate.kernel.launch import SETUP, Setup
from turngate.kernel.settings import Additive, Settings, unknown
from turngate.llm.calls import call_model, session_model
from turngate.llm.keys import child_environment, redact
from turngate.llm.providers import MODELS, PROVIDERS, Endpoint, ModelError, Models, Provider
from turngate.sessions.checkpoints import CHECKPOINTS, FILE_SAVED, Checkpoints
from turngate.sessions.session import Session, current_session
from turngate.sessions.turn import (
    SESSION_END,
    SESSION_START,
    TURN_ENDED,
    TURN_ENDING,
    TURN_REVIEW,
    TURN_STARTING,
    Turn,
    current_turn,
)
from turngate.tools.approvals import APPROVE
from turngate.tools.buffers import unsaved_buffers, unsaved_paths
from turngate.tools.files import FILES, Files
from turngate.tools.invocation import CALL_FINISHING, Invocation, current_invocation
from turngate.tools.people import ask_question
from turngate.tools.policy import POLICY, Policy
from turngate.tools.tool import TOOLS, FileChange, Plan, Tool, ToolError, schema_checker
from turngate_protocol.content import (
    Block,
    Chunk,
    FileBlock,
    FileDiff,
    Finish,
    ImageBlock,
    Message,
    ReasoningDelta,
    TextBlock,
    TextDelta,
    ToolCallDelta,
    ToolSpec,
    Usage,
    text,
    text_of,
)
from turngate_protocol.errors import ConfigurationError
from turngate_protocol.events import Event, EventData, Notice, Todos
from turngate_protocol.hooks import (
    EXECUTE,
    GUARD,
    POST_EXECUTE,
    PRE_EXECUTE,
    PRE_STEP,
    REQUEST,
    REQUEST_ERROR,
    SESSION_EVENT,
    STATUS,
    STREAM,
    TOOL_RESULT,
    TURN_STOPPING,
    Next,
    NextStream,
)
from turngate_protocol.messages import (
    Approval,
    ApprovalRequest,
    DiffResult,
    LeftOut,
    LeftOutReason,
    Preset,
    RewindResult,
    TurnResult,
)
from turngate_protocol.payloads import (
    Accept,
    Allow,
    Ask,
    Continue,
    Decision,
    Deny,
    Enter,
    Fail,
    Failure,
    FinishedCall,
    ModelRequest,
    Pass,
    PreStep,
    Reject,
    RequestConfig,
    RequestError,
    Result,
    Retry,
    StatusChange,
    Step,
    Stop,
    ToolCall,
    TurnStopping,
    Withhold,
)
