"""Reads the specs that a run names, and chooses among their tests."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from mcprig.core.errors import UsageError, did_you_mean
from mcprig.core.plan import TestCase, case_id
from mcprig.planning.run_options import RunOptions
from mcprig.specs.discover import parse_spec, spec_files
from mcprig.specs.files import matching_paths
from mcprig.specs.source import SpecSource
from mcprig.specs.spec import Spec
from mcprig.store.history import reading_history

ChosenTests = dict[str, list[TestCase]]  # by file


def choose_tests(paths: Sequence[str], options: RunOptions) -> tuple[dict[str, Spec], ChosenTests]:
    selection = options.selection
    if spec := options.parsed_spec:
        specs, wanted = {spec.suite.file: spec}, {spec.suite.file: {""}}
    else:
        specs, wanted = _read_specs(paths, options)
    chosen = {}
    for file, ids in wanted.items():
        ids = ids if options.test_ids is None else set(options.test_ids[file])
        own = specs[file].tests if options.load else specs[file].cases
        cases = [case for case in own if "" in ids or case.id in ids]
        chosen[file] = [
            case if is_selected else structs.replace(case, skip="not selected")
            for case in cases
            if (is_selected := selection.matches(case)) or options.lists_deselected
        ]
    known = [case.id for each in specs.values() for case in each.cases]
    unknown = [id for id in selection.ids if id not in known]
    if 0 < len(unknown) < len(selection.ids):  # with none known, nothing runs, which is no pass either
        raise UsageError(f"there is no test {unknown[0]!r}.{did_you_mean(unknown[0], known)}")
    return specs, chosen


def failed_last_time(chosen: ChosenTests) -> ChosenTests:
    failing: set[str] = set()
    with suppress(UsageError), reading_history() as history:
        failing = history.failing(str(Path.cwd()))
    return {
        file: [case for case in cases if case_id(file, case.id) in failing] for file, cases in chosen.items()
    }


def _read_specs(paths: Sequence[str], options: RunOptions) -> tuple[dict[str, Spec], dict[str, set[str]]]:
    """Also returns the test ids that the paths name in each file. An empty id stands for the whole file."""
    specs: dict[str, Spec] = {}
    wanted = defaultdict(set)
    for given in paths:
        name, _, test = given.partition("::")
        for path in (path for place in matching_paths(name) for path in spec_files(place)):
            file = name if name in options.sources else _canonical_name(path)
            if file not in specs:
                source = options.sources.get(file) or SpecSource(Path(file))
                specs[file] = parse_spec(source, options.workbench_snapshots, options.workspace)
            if test and test not in (known := [case.id for case in specs[file].cases]):
                raise UsageError(f"it has no test {test!r}.{did_you_mean(test, known)}", file)
            wanted[file].add(test)
    return specs, wanted


def _canonical_name(path: Path) -> str:
    """Gives a file one name whichever path led to it, since a test's id in the history starts with it."""
    absolute = Path(os.path.normpath(path.absolute()))
    return (absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute).as_posix()
