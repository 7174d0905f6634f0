"""Files that must survive a crash: write, sync, rename, sync the directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

MB = 1024 * 1024


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """The file appears whole when the block ends, or not at all."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_directory(path.parent)


def sync_directory(path: Path) -> None:
    directory = os.open(path, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def size_of_tree(root: Path) -> int:
    total_bytes = 0
    for folder, _, names in os.walk(root):
        for name in names:
            with suppress(FileNotFoundError):
                total_bytes += Path(folder, name).lstat().st_size
    return total_bytes
