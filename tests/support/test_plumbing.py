import pickle
import sys
from threading import Event, Thread

import joblib
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from dubmrepro import LinearResponseClassifier, load_model
from dubmrepro.support.inputs import unmasked
from dubmrepro.support.threads import one_blas_thread


def blas_threads():
    return {lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"}


def test_the_first_thread_to_set_the_limit_may_be_the_first_to_leave():
    entered, release = Event(), Event()

    def first():
        with one_blas_thread():
            entered.set()
            release.wait()

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        (thread := Thread(target=first)).start()
        entered.wait()
        with one_blas_thread():
            release.set()
            thread.join()
            assert blas_threads() <= {1}
        assert blas_threads() == before


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, complex])
def test_a_masked_cell_becomes_nan(dtype):
    cells = np.ma.masked_equal(np.array([[1, 99], [3, 4]], dtype), 99)
    for given in (cells, list(cells)):
        np.testing.assert_array_equal(np.asarray(unmasked(given)), [[1, np.nan], [3, 4]])


def test_load_model_opens_a_compressed_pipeline_and_leaves_no_old_module(tmp_path):
    X, y = np.array([[0.0, 1], [0.2, 1], [1, 0], [0.9, 0]]), [0, 0, 1, 1]
    joblib.dump(make_pipeline(LinearResponseClassifier()).fit(X, y), tmp_path / "m", compress=3)
    assert list(load_model(tmp_path / "m").predict(X)) == y
    assert "dubmrepro.binary.classifier" not in sys.modules


def test_a_pickle_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("dubmrepro.support.pickles.FORMAT", 99)
        later = pickle.dumps(LinearResponseClassifier())
    with pytest.raises(ValueError, match="format 99"):
        pickle.loads(later)
