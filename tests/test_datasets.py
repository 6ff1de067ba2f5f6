import gzip
import hashlib
import shutil
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from dubmrepro import datasets
from dubmrepro.datasets import load_mnist, read_idx, wind_file

IMAGES = np.arange(90, dtype=np.uint8).reshape(6, 3, 5)
LABELS = np.array([1, 26, 3, 1, 26, 3], np.uint8)
USUAL = "{split}-{kind}-idx{ndim}-ubyte"


def idx(array, code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def write_folder(folder, name=USUAL, test="t10k", pack=bytes):
    for split, n in (("train", 6), (test, 4)):
        for kind, array in (("images", IMAGES[:n]), ("labels", LABELS[:n])):
            path = folder / name.format(split=split, kind=kind, ndim=array.ndim)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(pack(idx(array)))
    return folder


def test_the_shipped_mnist_has_the_canonical_contents():
    X, y, test, truth = load_mnist()
    files = X.reshape(-1, 28, 28), y.astype("u1"), test.reshape(-1, 28, 28), truth.astype("u1")
    assert [hashlib.md5(idx(array)).hexdigest() for array in files] == [
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ]


def test_the_wind_file_has_every_row():
    assert len(wind_file().read_text().splitlines()) == 1 + 26_115


@pytest.mark.parametrize(("load", "name"), [(load_mnist, "mnist/train-i*"), (wind_file, "wind/*")])
def test_a_changed_shipped_file_is_refused(load, name, tmp_path, monkeypatch):
    data = shutil.copytree(datasets.DATA, tmp_path / "data", ignore=lambda *_: ["results"])
    monkeypatch.setattr(datasets, "DATA", data)
    (path,) = data.glob(name)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(ValueError, match="checksum"):
        load()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"name": USUAL + ".gz", "pack": gzip.compress},
        {"name": USUAL + ".gz"},
        {"pack": gzip.compress},
        {"name": "{split}-{kind}.idx{ndim}-ubyte"},
        {"name": "fashion-" + USUAL, "test": "test"},
        {"name": "{split}_{kind}.IDX", "test": "Test"},
        {"name": f"{USUAL}/{USUAL}"},
    ],
)
def test_the_usual_names_and_packings_are_read(options, tmp_path):
    (tmp_path / "._train-images-idx3-ubyte").write_bytes(b"macOS metadata")
    digits = load_mnist(str(write_folder(tmp_path, **options)))
    np.testing.assert_array_equal(digits.train_images, IMAGES.reshape(6, 15), strict=True)
    assert digits.test_labels.tolist() == [1, 26, 3, 1]
    assert digits.test_images.flags.writeable


def test_emnist_is_turned_upright(tmp_path):
    digits = load_mnist(write_folder(tmp_path, "emnist-letters-" + USUAL, "test"))
    np.testing.assert_array_equal(digits.test_images[1].reshape(5, 3), IMAGES[1].T)


def test_the_class_is_taken_from_qmnists_extended_labels(tmp_path):
    (write_folder(tmp_path) / "train-labels-idx1-ubyte").unlink()
    extended = np.column_stack([LABELS, np.arange(42).reshape(6, 7)]).astype(">i4")
    (tmp_path / "qmnist-train-labels-idx2-int").write_bytes(idx(extended, code=12))
    assert load_mnist(tmp_path).train_labels.tolist() == LABELS.tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: idx(IMAGES) + bytes(50_000_000), "too long"),
        (lambda: struct.pack(">HBB3I", 0, 8, 3, *[2**31] * 3) + bytes(9), "truncated"),
    ],
)
def test_a_file_that_belies_its_header_costs_no_memory(content, message, tmp_path):
    (path := tmp_path / "images.gz").write_bytes(gzip.compress(content(), 1))
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        read_idx(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_a_file_beside_its_own_archive_is_no_ambiguity(tmp_path):
    write_folder(write_folder(tmp_path), USUAL + ".gz", pack=gzip.compress)
    assert len(load_mnist(tmp_path).train_labels) == 6


@given(arrays(">i4", array_shapes(max_dims=4)))
def test_wider_types_are_read_big_endian(tmp_path_factory, array):
    path = tmp_path_factory.getbasetemp() / "array.idx"
    path.write_bytes(idx(array, code=12))
    np.testing.assert_array_equal(read_idx(path), array)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("train-images-idx3-ubyte", idx(IMAGES)[:-1], "truncated"),
        ("train-images-idx3-ubyte", idx(IMAGES)[:6], "truncated"),
        ("train-images-idx3-ubyte", gzip.compress(idx(IMAGES), mtime=0)[:-9], "damaged gzip"),
        ("train-images-idx3-ubyte", idx(IMAGES) + b"\n", "too long"),
        ("train-images-idx3-ubyte", b"<html>Not found", "not an IDX file"),
        ("train-images-idx3-ubyte", b"", "not an IDX file"),
        ("train-images-idx3-ubyte", idx(LABELS), "one integer label for each"),
        ("train-images-idx3-ubyte", idx(IMAGES.astype(">f4"), 13), "8-bit"),
        ("train-labels-idx1-ubyte", idx(LABELS[:5]), "one integer label for each"),
        ("t10k-images-idx3-ubyte", idx(IMAGES[:4].reshape(4, 5, 3)), "but test images"),
        ("other-train-images-idx3-ubyte", idx(IMAGES + 1), "different sets"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else value,
)
def test_a_bad_file_is_named(name, content, message, tmp_path):
    (write_folder(tmp_path) / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_mnist(tmp_path)


def test_a_missing_folder_or_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        load_mnist(tmp_path / "absent")
    (write_folder(tmp_path) / "t10k-labels-idx1-ubyte").unlink()
    with pytest.raises(FileNotFoundError, match="test-labels-idx"):
        load_mnist(tmp_path)
