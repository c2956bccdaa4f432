"""Checks that come before a command's work, so that it neither destroys a file nor fails at its very end."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path


def require_safe_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Raises ValueError unless each output can be written, and is none of the inputs by any path or link."""
    from synthmark.execution.folder import real_path, require_writable_folder

    sources = [source for source in inputs if source and source.exists()]
    for output in filter(None, outputs):
        require_writable_folder(output.parent)
        target = real_path(output)
        if not target.exists():
            continue
        if any(target.samefile(source) for source in sources):
            raise ValueError(f"{output} is the input, and would be overwritten; choose another name")
        if not target.is_file():
            raise ValueError(f"{output} is a {'folder' if target.is_dir() else 'device or pipe'}, not a file")
        if not os.access(target, os.W_OK):
            raise ValueError(f"cannot write {output}: it is read-only")


@contextmanager
def reporting_to(folders: Sequence[Path], inputs: Sequence[Path | None]) -> Iterator[None]:
    """Checks that each folder can take a report, and keeps other runs out of it within this block."""
    from synthmark.execution.folder import REPORT, RESULTS, locked, require_own_report

    with ExitStack() as stack:
        for folder in folders:
            stack.enter_context(locked(folder))
            require_safe_outputs([folder / REPORT, folder / RESULTS], inputs)
            require_own_report(folder)
        yield
