"""The data that ships with the book, and a reader for other image sets in MNIST's format."""

import gzip
import hashlib
import re
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubmrepro.paths import DATA

#: IDX's codes for the types of its numbers, which are big-endian.
_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
#: QMNIST gives each image this many numbers, of which the first is its class.
_QMNIST_COLUMNS = 8


class Digits(NamedTuple):
    """A set of labelled images, each flattened row by row.

    Attributes
    ----------
    train_images : ndarray of uint8, shape (n_train, n_pixels)
        The training images.
    train_labels : ndarray of int64, shape (n_train,)
        Their classes.
    test_images : ndarray of uint8, shape (n_test, n_pixels)
        The test images.
    test_labels : ndarray of int64, shape (n_test,)
        Their classes.
    """

    train_images: NDArray[np.uint8]
    train_labels: NDArray[np.int64]
    test_images: NDArray[np.uint8]
    test_labels: NDArray[np.int64]


def load_mnist(data_dir: str | Path | None = None) -> Digits:
    """Load MNIST, verified by checksum, or any other folder of four IDX files.

    The files may be gzipped. Each name says ``train``, or ``t10k`` or ``test``, and then
    ``images`` or ``labels``, as in ``train-images-idx3-ubyte.gz`` or ``t10k-labels.idx1-ubyte``.
    Images may have any size, and labels any number of classes. Files whose names begin
    ``emnist`` hold their images column by column, and are turned upright. Of QMNIST's extended
    labels, the class is kept.

    Parameters
    ----------
    data_dir : str or path, optional
        The folder. By default, the copy of MNIST that ships with the library.

    Returns
    -------
    Digits
        The training images and labels, and the test images and labels.
    """
    folder = DATA / "mnist" if data_dir is None else Path(data_dir).expanduser()
    arrays = []
    for split in ("train", "t10k|test"):
        paths = [_find(folder, split, kind) for kind in ("images", "labels")]
        images, labels = (read_idx(_verified(p) if data_dir is None else p) for p in paths)
        labels = labels[:, 0] if labels.shape[1:] == (_QMNIST_COLUMNS,) else labels
        paired = images.ndim > 1 and images.size > 0 and labels.shape == images.shape[:1]
        if not paired or images.dtype != np.uint8 or labels.dtype.kind == "f":
            held = f"{paths[0].name} is {images.dtype} {images.shape}, its labels {labels.shape}"
            raise ValueError(f"expected 8-bit images, and one integer label for each, but {held}")
        by_column = paths[0].name.lower().startswith("emnist") and images.ndim == 3
        arrays += [images.swapaxes(1, 2) if by_column else images, labels.astype(np.int64)]
    if (shape := arrays[0].shape[1:]) != arrays[2].shape[1:]:
        raise ValueError(f"training images are {shape}, but test images {arrays[2].shape[1:]}")
    return Digits(*(a.reshape(len(a), -1) if a.ndim > 1 else a for a in arrays))


def wind_file() -> Path:
    """The CSV file of hourly wind at three New York airports in 2013, verified by checksum.

    Returns
    -------
    pathlib.Path
        Where the file is.
    """
    return _verified(DATA / "wind" / "nyc-airports-2013.csv")


def read_idx(path: str | Path) -> NDArray:
    """Read one IDX file, and no further than its header declares.

    Parameters
    ----------
    path : str or path
        The file, gzipped or not, whatever its name says.

    Returns
    -------
    ndarray
        Of the shape and type in the header.
    """
    try:
        # Browsers unpack such files and keep the name, so only the first bytes can tell.
        with Path(path).open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            if len(head := file.read(4)) < 4 or head[:2] != b"\0\0" or head[2] not in _TYPES:
                raise ValueError(f"{path} is not an IDX file: it starts with {head!r}")
            shape = [int.from_bytes(file.read(4), "big") for _ in range(head[3])]
            dtype, data = np.dtype(_TYPES[head[2]]), bytearray()
            size, start = np.prod(shape, dtype=object) * dtype.itemsize, file.tell()
            while len(data) <= size and (block := file.read(2**20)):
                data += block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is a truncated or damaged gzip file: {error}") from None
    if len(data) != size or start < 4 + 4 * len(shape):
        fault = "too long" if len(data) > size else "truncated"
        raise ValueError(f"{path} is {fault}: its header declares {size} bytes of data")
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _find(folder: Path, split: str, kind: str) -> Path:
    pattern = rf"([^.].*[-_.])?({split})[-_.]{kind}([-_.]idx\d?)?([-_.](ubyte|int))?(\.gz)?"
    # Some archives unpack each file into a folder of its own name.
    files = sorted(p for p in [*folder.iterdir(), *folder.glob("*idx*/*")] if p.is_file())
    found = [p for p in files if re.fullmatch(pattern, p.name, re.IGNORECASE)]
    if not found:
        raise FileNotFoundError(f"{folder} has no file named like {split}-{kind}-idx-ubyte[.gz]")
    if any(not np.array_equal(read_idx(found[0]), read_idx(p)) for p in found[1:]):
        raise ValueError(f"{[p.name for p in found]} are different sets; keep one in {folder}")
    return found[0]


def _verified(path: Path) -> Path:
    entry = f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(DATA).as_posix()}"
    if entry not in (DATA / "SHA256SUMS").read_text(encoding="utf-8").splitlines():
        raise ValueError(f"{path} does not match its checksum; restore it or reinstall dubmrepro")
    return path
