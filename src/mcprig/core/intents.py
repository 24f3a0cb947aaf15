"""The purposes of the requests that no user wrote."""

from enum import StrEnum, auto


class Intent(StrEnum):
    """Why mcprig sent something other than an ordinary request."""

    ERA = auto()  # `server/discover` to a server that may not know it
    SURVEY = auto()  # a list that a test needs, but did not ask for
    COVERAGE = auto()  # a list that only the report needs
    HEARTBEAT = auto()  # any answer shows that the server is alive
    RENEWAL = auto()  # opens a session in place of one that the server ended
    PLAIN = auto()  # a request in its simplest form, to hold other spellings against
    RESPELLED = auto()
    ODD_ID = auto()
    UNDECLARED_LIST = auto()
    UNKNOWN_METHOD = auto()
    UNKNOWN_NOTIFICATION = auto()
    UNKNOWN_REVISION = auto()
    UNKNOWN_NAME = auto()
    REMOVED_METHOD = auto()
    MISSING_PARAMS = auto()
    MISSING_META = auto()
    MINIMAL_META = auto()
    BAD_ARGUMENTS = auto()
    BAD_CURSOR = auto()
    BAD_LOG_LEVEL = auto()
    LOG_LEVEL = auto()
    BATCH = auto()
    BROKEN_JSON = auto()
    INVALID_REQUEST = auto()
    NOISE = auto()
    LARGE_REQUEST = auto()
    OPEN_STREAM = auto()
    END_SESSION = auto()
    ENDED_SESSION = auto()
    KEPT_SESSION = auto()  # a request in a session whose DELETE was refused
    NO_SESSION = auto()
    FOREIGN_ORIGIN = auto()
    BAD_VERSION_HEADER = auto()
    HEADER_MISMATCH = auto()
    VERSION_MISMATCH = auto()
    ENCODED_NAME = auto()
    ANONYMOUS = auto()
    MADE_UP_TOKEN = auto()
    SESSION_WITHOUT_TOKEN = auto()
    SESSION_WITH_OTHER_TOKEN = auto()
    BESIDE_A_CALL = auto()  # a cheap request, sent while a call is running
    UNDER_LOAD = auto()  # the same, where it may wait in a queue
    OVERLAPPING = auto()  # one of two calls that run at once
    ALONE = auto()  # such a call by itself, to hold the overlapping ones against
    INTERRUPTED = auto()  # a call that is cancelled or hung up on while it runs
    RESUME_STREAM = auto()
    TASK_STEP = auto()  # what a host sends about a task that it has started
    EARLY_POLL = auto()  # tasks/get before the poll interval is over, which a server may refuse
    TASK_ABANDONED = auto()  # cancels a task that nobody waits for any more
    UNKNOWN_TASK = auto()
    UNDECLARED_TASKS = auto()  # a request about a task, without the extension
    REMOVED_TASK_METHOD = auto()
    AGAINST_TASK_SUPPORT = auto()  # a call with a task where none is allowed, or the reverse
    OTHER_TASK_IN_META = auto()
    OTHERS_TASK = auto()
    CHANGED_STATE = auto()  # a retry with another requestState than the server gave
    PARAM_HEADER = auto()  # Mcp-Param headers that are right, in a form that is rare
    PARAM_MISMATCH = auto()


# Input that no real host sends: the protocol forbids it, or it is a batch or a padded line.
MALFORMED = frozenset(
    {
        Intent.BROKEN_JSON,
        Intent.INVALID_REQUEST,
        Intent.NOISE,
        Intent.BATCH,
        Intent.LARGE_REQUEST,
        Intent.MISSING_PARAMS,
        Intent.MISSING_META,
        Intent.BAD_LOG_LEVEL,
        Intent.BAD_VERSION_HEADER,
        Intent.HEADER_MISMATCH,
        Intent.VERSION_MISMATCH,
        Intent.NO_SESSION,
        Intent.PARAM_MISMATCH,
    }
)
