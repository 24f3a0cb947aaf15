"""Finds the line of a program's output that says why it failed."""

import re

_LINES_AFTER = 6  # that are no part of a stack. With more, the program went on after that line
# What a runtime prints around the reason: frames, source lines, and its own advice.
_STACK = re.compile(
    r"\s|[}\])^]|goroutine \d+|created by |\S+\(.*\)$|stack backtrace:|note: run with|Node\.js v"
    r"|Require stack:|- /|exit status \d|\[signal |npm (?:error|ERR!|notice)"
    r"|Traceback |During handling|The above exception"
)
_RAISED = re.compile(
    r'(?:[\s|]*\| |Caused by: |Exception in thread ".*" |Unhandled exception\. | ---> )?'
    r"(?:[\w$]+\.)*(?:[A-Z][\w$]*)?(?:Error|Exception)(?: \[\w+\]| \([^)]*\))?(?:: |$)"
    r"|(?:\w+\.)+[A-Z]\w+: |panic: |fatal error: |FATAL ERROR: |thread '.*'.* panicked at "
)
_COMPLAINT = re.compile(
    r"(?i)\b(?:error|fatal|failed|cannot|can't|could not|unable to|not found|no such file|denied"
    r"|required|missing|not set|must be|invalid|unbound variable)\b"
)
_FROM_A_LAUNCHER = re.compile(
    r"A complete log of this run|[Cc]ommand failed|^make.*: \*\*\* "
    r"|^npm \S+ (?:code|path|command|errno|syscall) "
)
_ROUTINE = re.compile(r"[\W\dTZ]*(?:INFO|DEBUG)\b")  # a log's level, after its time
_RUST_PANIC = re.compile(r"thread '.*'.* panicked at \S+:\d+:\d+:$")  # its message is on the next line


def cause_in(lines: list[str]) -> int | None:
    """The index of the line, if the output ends with a reason or with the stack of one.

    Of several exceptions the last counts, which in Java and .NET is the innermost.
    """
    ending, others = [], 0
    for index in reversed(range(len(lines))):
        ending.append(index)
        others += not (_STACK.match(lines[index]) or _RAISED.match(lines[index]))
        if others > _LINES_AFTER:
            break
    raised = next((index for index in ending if _RAISED.match(lines[index])), None)
    complaint = next((index for index in ending if _is_complaint(lines[index])), None)
    has_last_word = complaint == len(lines) - 1 and not _STACK.match(lines[-1])
    if raised is None or has_last_word:
        return complaint
    return raised + 1 if _RUST_PANIC.match(lines[raised]) and raised + 1 < len(lines) else raised


def _is_complaint(line: str) -> bool:
    if line[0].isspace() or _ROUTINE.match(line) or _FROM_A_LAUNCHER.search(line):
        return False
    return bool(_COMPLAINT.search(line))
