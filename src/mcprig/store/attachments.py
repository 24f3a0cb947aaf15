"""Stores a run's screenshots and recordings, as files beside the history."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from mcprig.core.app_evidence import Attachment
from mcprig.core.file_names import file_name, is_legal_name, name_with_digest
from mcprig.core.results import TrialResult
from mcprig.store.files import write_atomically
from mcprig.store.history import home

_MAX_NAME_LENGTH = 80  # with its folders, it leaves a project 70 of the 260 characters that Windows allows


def files_of(run: str) -> Path:
    return home() / "files" / run


def attach(project: Path, run: str, result: TrialResult, attachment: Attachment) -> None:
    path = files_of(run) / file_name(result.id) / _name_for(attachment.name)
    write_atomically(project / path, attachment.data)
    result.files = tuple(dict.fromkeys((*result.files, path.as_posix())))


def _name_for(name: str) -> str:
    """It may come from a report. Two that differ only in case stay two files."""
    if re.fullmatch(r"[a-z0-9_.-]+", name) and len(name) <= _MAX_NAME_LENGTH and is_legal_name(name):
        return name
    return name_with_digest(name) + "".join(re.findall(r"\.[a-z0-9]{1,8}\Z", name))


def attachments_of(run: str, result: TrialResult) -> list[Path]:
    """Those that are still kept. A history is only data, so no path in it is followed out of its run."""
    folder = files_of(run).resolve()
    return [
        path for path in map(Path, result.files) if path.resolve().is_relative_to(folder) and path.is_file()
    ]


def copy_files(old: str, new: str, results: Iterable[TrialResult]) -> None:
    if files_of(old).is_dir():
        shutil.copytree(files_of(old), files_of(new), dirs_exist_ok=True)
    for result in results:
        result.files = tuple(path.replace(f"/{old}/", f"/{new}/") for path in result.files)


def delete_files(run: str) -> None:
    shutil.rmtree(files_of(run), ignore_errors=True)
