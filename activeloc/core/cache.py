"""The disk cache of prepared data: content-keyed, checksummed, atomic and shared by processes."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import xxhash

from activeloc.core.arrays import Array
from activeloc.core.config import Options
from activeloc.core.errors import StorageError

_MANIFEST = "manifest.json"


def cache_directory() -> Path:
    return Path(os.environ.get("ACTIVELOC_CACHE") or platformdirs.user_cache_path("activeloc"))


def digest(*parts: Any) -> str:
    """A content hash of arrays, bytes, options and JSON values."""

    def describe(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            return [part.dtype.str, part.shape, describe(part.tobytes())]
        if isinstance(part, bytes):
            return xxhash.xxh3_128_hexdigest(part)
        if isinstance(part, Options):
            return part.model_dump(mode="json")
        raise TypeError(f"Cannot hash a {type(part).__name__}")

    return xxhash.xxh3_128_hexdigest(json.dumps(parts, default=describe, sort_keys=True).encode())


def file_digest(path: Path) -> str:
    hasher = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            hasher.update(block)
    return hasher.hexdigest()


def cached_folder(
    stage: str,
    key: str,
    write: Callable[[Path], None],
    is_current: Callable[[Path], bool] = lambda folder: True,
) -> Path:
    """The folder that `write` filled for `key`, made now if it is absent, damaged or outdated."""
    entry = cache_directory() / stage / key
    if _is_intact(entry) and is_current(entry):
        return entry
    from filelock import FileLock

    draft = entry.with_suffix(".draft")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(entry.with_suffix(".lock")):
            if _is_intact(entry) and is_current(entry):
                return entry
            shutil.rmtree(draft, ignore_errors=True)
            try:
                draft.mkdir()
                write(draft)
                (draft / _MANIFEST).write_text(json.dumps(_checksums(draft)))
                shutil.rmtree(entry, ignore_errors=True)
                draft.rename(entry)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise StorageError(
            f"Cannot write the cache in {cache_directory()}: {error}. "
            "Free some space, or set ACTIVELOC_CACHE to another folder."
        ) from error
    return entry


def cache_entries() -> dict[str, list[Path]]:
    """By stage, with the drafts of killed processes. The folder may hold the user's files too."""
    entries: dict[str, list[Path]] = {}
    for path in sorted(cache_directory().glob("*/" + "[0-9a-f]" * 32 + "*")):
        if (path / _MANIFEST).is_file() or (path.suffix == ".draft" and path.is_dir()):
            entries.setdefault(path.parent.name, []).append(path)
    return entries


def remove_entry(entry: Path) -> None:
    """Waits for a process that is writing it."""
    from filelock import FileLock

    try:
        with FileLock(entry.with_suffix(".lock")):
            if entry.exists():
                shutil.rmtree(entry)
    except OSError as error:
        raise StorageError(f"Cannot delete {entry}: {error.strerror}.") from error


def cached_arrays(
    stage: str, key: str, build: Callable[[], Mapping[str, Array]]
) -> dict[str, Array]:
    """What `build` returned for `key`, memory-mapped and read-only."""
    return load_arrays(cached_folder(stage, key, lambda folder: save_arrays(folder, build())))


def save_arrays(folder: Path, arrays: Mapping[str, Array]) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", np.asarray(array, order="C"), allow_pickle=False)


def load_arrays(folder: Path) -> dict[str, Array]:
    return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in folder.glob("*.npy")}


def _checksums(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file() and path != folder / _MANIFEST)
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def _is_intact(entry: Path) -> bool:
    try:
        return bool(json.loads((entry / _MANIFEST).read_bytes()) == _checksums(entry))
    except (OSError, ValueError):
        return False
