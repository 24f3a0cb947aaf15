"""`call` and `prompt` do not let a misspelt argument seem to work."""

from tests.support import mcprig, stdio


def test_an_argument_that_the_tool_does_not_list_is_named():
    misspelt = mcprig("call", "add", "a=1", "b=2", "bb=3", *stdio("legacy"))
    right = mcprig("call", "add", "a=1", "b=2", *stdio("legacy"))

    assert "add lists no argument 'bb'. Did you mean 'b'?" in misspelt.err
    assert right.err == ""


def test_so_is_one_that_the_prompt_does_not_list():
    misspelt = mcprig("prompt", "greet", "who=a", "whom=b", *stdio("legacy"))

    assert misspelt.err.strip().endswith("greet lists no argument 'whom'. Did you mean 'who'?")
