"""The on-disk cache of compiled kernels.

numba's own cache is keyed on a kernel's file alone, although the machine code also contains
functions and constants from other files. Its shared index can also be corrupted by a crash or by
concurrent writers. Here each entry is one self-verifying file, and any failure is a cache miss.
"""

import hashlib
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_PACKAGE = Path(__file__).parents[1]
_KERNEL_IMPORT = re.compile(rb"\n(?:from|import) (?:numba|mutuo\.runtime\.jit)\b")
_PACKAGE_IMPORT = re.compile(rb"\nfrom mutuo\.([\w.]+) import (\([^)]*|.*)")
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def hash_kernel_sources(package: Path) -> str:
    """Hash the modules that define kernels, and every module of `package` that they import."""
    sources: dict[str, bytes] = {}
    for path in package.rglob("*.py"):
        module = ".".join(path.relative_to(package).with_suffix("").parts)
        sources[module.removesuffix(".__init__")] = b"\n" + path.read_bytes()
    included = {module for module, source in sources.items() if _KERNEL_IMPORT.search(source)}
    pending = list(included)
    while pending:
        for module, names in _PACKAGE_IMPORT.findall(sources[pending.pop()]):
            submodules = (module + b"." + name for name in re.findall(rb"\w+", names))
            imported = {name.decode() for name in (module, *submodules)} & sources.keys()
            pending += imported - included
            included |= imported
    return _hash_text(repr(sorted(included)), *(sources[module] for module in sorted(included)))


def _hash_text(text: str, *contents: bytes) -> str:
    return hashlib.sha256(b"\0".join([text.encode(), *contents])).hexdigest()[:20]


# Computed on import, so that it describes the loaded code even if the package is then upgraded.
_SOURCE_HASH = hash_kernel_sources(_PACKAGE)


class KernelCache(FunctionCache):
    """numba's choice of directory and serialization, with `_EntryStore` in place of its index."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file: Any = _EntryStore(
            Path(self.cache_path), self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba would first import its whole compiler, which takes a quarter of a small job."""
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk or quota, or a directory that was removed
            super().save_overload(sig, data)


class _EntryStore:
    """The cache entries of one kernel: a file for each signature, CPU and compiler setting."""

    def __init__(self, directory: Path, kernel_name: str, file_stamp: object) -> None:
        self._directory, self._kernel_name, self._file_stamp = directory, kernel_name, file_stamp

    def load(self, key: object) -> Any:
        try:
            contents = self._get_path(key).read_bytes()
        except OSError:
            return None
        checksum, payload = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        stored_key, data = pickle.loads(payload)
        return data if stored_key == key else None

    def save(self, key: object, data: object) -> None:
        for path in self._directory.glob(f"*{_SUFFIX}"):
            if _SOURCE_HASH not in path.name:
                with suppress(OSError):  # another process or user may own the stale entry
                    path.unlink()
        payload = dumps((key, data))
        temporary_path = self._directory / f"{uuid.uuid4().hex}.tmp"
        try:
            temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
            os.replace(temporary_path, self._get_path(key))
        finally:
            temporary_path.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self._directory.glob(f"{self._kernel_name}.*{_SUFFIX}"):
            path.unlink(missing_ok=True)

    def _get_path(self, key: object) -> Path:
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = [getattr(numba.config, name) for name in ("BOUNDSCHECK", "OPT")]
        key_hash = _hash_text(repr((key, self._file_stamp, versions, settings)))
        return self._directory / f"{self._kernel_name}.{_SOURCE_HASH}.{key_hash}{_SUFFIX}"
