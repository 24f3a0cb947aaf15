"""A spec's text is shown without its secrets, whether or not it parses, and comes back whole."""

import pytest

from mcprig import UsageError
from mcprig.core.secrets import Redactor
from mcprig.specs.masking import Masks

SECRET = "Zq81xK2mP0vT7w"


def masks_of(text):
    masks = Masks(Redactor({}))
    masks.learn(text)
    return masks


@pytest.mark.parametrize("rest", ["", "tests: [\n  'open"], ids=["parses", "broken"])
@pytest.mark.parametrize(
    "place",
    [
        "server: shop --token @",
        "server: {command: [shop, '--api-key', '@']}",
        "server:\n  command:\n    - shop\n    - --token\n    - @",
        "server: https://me:@@example.com/mcp",
        "server:\n  env:\n    ANYTHING: @  # mine",
        "server: {env: {A: '${env:A}', ANYTHING: @}}",
        'server:\n  headers: {"Authorization": "Bearer @"}',
        "models: {m: {api_key: @, model: a}}",
        "# api_key: @\nserver: shop",
        "server:\n  env:\n    API_TOKEN: |\n      @",
        "models:\n  m:\n    api_key:\n      '@'",
        "server:\n  env:\n    A: b\n\n# the rest\n    ANYTHING: @",
        "server:\n  env:\n    DB_PASSWORD: 'ab''@'",
        '{"llms": [{"apiKey":"@","id":"a"}]}',
    ],
)
def test_a_secret_is_masked_and_put_back(place, rest):
    text = f"{place.replace('@', SECRET, 1)}\n{rest}"
    masks = masks_of(text)
    shown = masks.hide(text)

    assert SECRET not in shown
    assert masks.restore(f"# new\n{shown}", text) == f"# new\n{text}"


def test_all_else_is_shown_and_each_line_keeps_its_number():
    text = "server: {command: shop, env: {LOG: debug, TOKEN: '${env:TOKEN}'}}\ntests: [{with: {key: name}}]\n"
    assert masks_of(text).hide(text) == text

    text = (
        f"key: |\n  -----BEGIN PRIVATE KEY-----\n  {SECRET}\n  -----END PRIVATE KEY-----\nname: a\x1b\u202e\n"
    )
    shown = (masks := masks_of(text)).hide(text)
    assert SECRET not in shown
    assert shown.split("\n")[4].startswith("name: a[U+001B ")
    assert masks.restore(shown, text) == text


def test_a_mask_that_stands_for_nothing_is_refused():
    text = f"a: '[redacted]'\napi_key: {SECRET}\n"
    shown = (masks := masks_of(text)).hide(text)

    for typed in (
        shown[:-3] + "]\n",
        masks_of(text).hide(text)[:-2] + "0]\n",
        "a: '[redacted]'\nb: [redacted]",
    ):
        with pytest.raises(UsageError, match="line 2 has a mask"):
            masks.restore(typed, text)
