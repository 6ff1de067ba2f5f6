"""Writing that leaves no half of a result, and destroys nothing that we did not write.

Call it off the main thread. Ctrl-C reaches only that one, so it cannot stop a write halfway.
"""

from hashlib import sha256
from pathlib import Path

from filelock import FileLock

from dubmrepro.pipeline.errors import PipelineError


def _beside(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name}.{kind}")


def refuse_foreign(path: Path) -> None:
    """Raise unless the file is absent, or is just as a sealed write left it."""
    sealed = seal.read_text() if (seal := _beside(path, "sha256")).exists() else ""
    if path.exists() and sha256(path.read_bytes()).hexdigest() != sealed:
        raise PipelineError(f"{path} was edited or is not ours; move it, or choose another --out")


def write_together(files: dict[Path, str], sealed: bool = False) -> None:
    """Replace several files, none of them before all are written in full.

    With ``sealed``, only our own are replaced, and a digest is left beside each to know it by.
    """
    with FileLock(next(iter(files)).with_name(".dubmrepro.lock")):
        for path in list(files) if sealed else []:
            refuse_foreign(path)
            files = files | {_beside(path, "sha256"): sha256(files[path].encode()).hexdigest()}
        for path, text in files.items():
            _beside(path, "draft").write_bytes(text.encode())
        for path in files:
            _beside(path, "draft").replace(path)
