"""The rules that hold for every server. Each is a pure function of recorded evidence.

To add one, define a `ProtocolRule` and its checks in the module of its topic. A new module is named below.
"""

from mcprig.rules import (  # noqa: F401  # importing a module registers its rules
    access,
    apps,
    auth,
    auth_metadata,
    capabilities,
    catalog_text,
    content,
    elicitation,
    elicitation_refusals,
    framing,
    fuzzing,
    hosts,
    http,
    hygiene,
    interruptions,
    isolation,
    lifecycle,
    lists,
    liveness,
    notifications,
    overlap,
    refusals,
    request_state,
    resources,
    result_meaning,
    scopes,
    spellings,
    stand_ins,
    startup,
    stateless,
    task_access,
    task_messages,
    task_states,
    tool_definitions,
    tool_results,
    upstream,
    views,
    writes,
)
from mcprig.rules.grader import Grader

__all__ = ["Grader"]
