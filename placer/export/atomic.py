"""Writing several files so that all of them change, or none."""

import errno
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory


def require_writable(folder: Path, names: Iterable[str]) -> None:
    """Raise the OSError that writing these files would raise, and leave nothing behind."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    with _staging(existing):
        pass
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(errno.EISDIR, f"{name} is a folder", str(folder / name))


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Prepare every file, then rename them into place in the order given."""
    require_writable(folder, files)
    folder.mkdir(parents=True, exist_ok=True)
    with _staging(folder) as staging:
        new, old = Path(staging, "new"), Path(staging, "old")
        new.mkdir()
        old.mkdir()
        for name, content in files.items():
            _write_to_disk(new / name, content)
            if (folder / name).exists():
                shutil.copy2(folder / name, old / name)
        try:
            for name in files:
                (new / name).replace(folder / name)
        except BaseException:
            # Windows refuses to replace a file that a GIS tool holds open.
            _undo([name for name in files if not (new / name).exists()], old, folder)
            raise


def _staging(folder: Path) -> TemporaryDirectory[str]:
    # Inside the target folder, because a rename is atomic only within one file system.
    return TemporaryDirectory(prefix=".placer-", dir=folder)


def _write_to_disk(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _undo(names: Iterable[str], old: Path, folder: Path) -> None:
    for name in names:
        if (old / name).exists():
            (old / name).replace(folder / name)
        else:
            (folder / name).unlink()
