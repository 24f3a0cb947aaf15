"""Reads the flags that the pages' forms stand for, so that a page and its command line cannot differ."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click
from click.core import ParameterSource

from mcprig.actions.suites import require_inside_project
from mcprig.cli.flags import settings_from_flags
from mcprig.cli.options import SERVER_COMMAND
from mcprig.cli.run import request_from, run, with_values
from mcprig.core.errors import UsageError
from mcprig.core.settings import RunSettings
from mcprig.planning.run_options import RunRequest

_SETTINGS_SECTIONS = ("Which tools really run", "The API behind it", "Protocol and limits")
_OTHER_SETTINGS = ("strict", "ignore", "baseline", "min_coverage")
_ONLY_FOR_A_TERMINAL = ("watch", "dry_run", "detach", "resume", "spec", "config", "object")


class PageFlags:
    def check(self, typed: Sequence[str], are_for_a_run: bool) -> None:
        with _parsed(typed) as context:
            if stray := [*context.params["words"], *context.meta[SERVER_COMMAND]]:
                raise UsageError(f"{stray[0]!r} is no flag. Write flags as in --timeout 60.")
            for option in context.command.params:
                name, section = option.name or "", getattr(option, "section", "")
                if context.get_parameter_source(name) is not ParameterSource.COMMANDLINE or name == "words":
                    continue
                if section == "Reports" or name in _ONLY_FOR_A_TERMINAL:
                    raise UsageError(f"{option.opts[-1]} works only in a terminal")
                if not (are_for_a_run or section in _SETTINGS_SECTIONS or name in _OTHER_SETTINGS):
                    raise UsageError(f"{option.opts[-1]} is for a run of a suite")
            for file in filter(None, (context.params["baseline"], context.params["openapi"])):
                require_inside_project(file)

    def settings(self, words: Sequence[str]) -> RunSettings:
        with _parsed(words) as context:
            return settings_from_flags(context.params)

    def run(self, words: Sequence[str]) -> RunRequest:
        with _parsed(words) as context:
            if context.params["spec"]:
                raise UsageError("a run with --spec is started from a terminal")
            return request_from(context.params.pop("words"), context.params)

    def as_given(self, stored: list[str]) -> list[str]:
        return with_values(stored, {})


@contextmanager
def _parsed(words: Sequence[str]) -> Iterator[click.Context]:
    try:
        with run.make_context("run", list(words), help_option_names=[]) as context:
            yield context
    except click.UsageError as error:
        advice = " A page takes only the flags of mcprig run." * isinstance(error, click.NoSuchOption)
        raise UsageError(error.format_message() + advice) from None
