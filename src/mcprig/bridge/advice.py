"""The engine's advice, in the terms of a JavaScript test."""

import re

# Whole phrases come first, since they have flags in them too.
_PHRASES = {
    r"write expect: \{error: true\}": "first expect that, with toHaveToolError() or toHaveError()",
    r"(Give the spec an `upstream`, or|Give) connect\(\)( or the marker)? upstream=True": (
        "Give connect() `upstream: true`"
    ),
    r"request\(\) in Python": "request() in a test",
    r" With --upstream live they go out, unseen\.| Use it inside its `with` block\.|, or with --env \w+": "",
    r"--models or --judge\. --no-evals": "`model` or `judge`. describeEval()",
    r"Judge it again with a stronger model: mcprig regrade --judge MODEL": "Name a stronger model as `judge`",
    r"prompt= or resource=": "`prompt` or `resource`",
    r"criteria= or prompt=": "criteria or a prompt",
    r"mcprig\.Judge": "createLLMEvaluator()",
    r"--update-snapshots": "-u",
    r"--tools (run|none|read-only)": r'`tools: "\1"`',
    r"(?<!npx )\bmcprig(?= (check|call|login|show|setup|doctor)\b)": "npx mcprig",
}
_OPTIONS = {
    "timeout": "timeout",
    "startup-timeout": "startupTimeout",
    "max-message-mb": "maxMessageMb",
    "env": "env",
    "inherit-env": "inheritEnv",
    "bearer-env": "auth",
    "header": "headers",
    "proxy": "proxy",
    "ca-cert": "caCert",
    "allow-tool": "allow",
    "deny-tool": "deny",
    "ignore": "ignore",
}
_FLAG = rf'--({"|".join(_OPTIONS)})(?![\w-])(?: NAME| "Name: value")?'


def advice(text: str) -> str:
    for pattern, replacement in _PHRASES.items():
        text = re.sub(pattern, replacement, text)
    return re.sub(_FLAG, lambda found: f"`{_OPTIONS[found[1]]}`", text)
