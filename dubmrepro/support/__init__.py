"""Plumbing that the models share: compiling, threads, checks of arguments, and pickles."""

from dubmrepro.support.compiling import elementwise, kernel, summing_kernel
from dubmrepro.support.inputs import finite, in_range, one_of, unmasked, whole
from dubmrepro.support.pickles import Stored
from dubmrepro.support.threads import batches, in_threads, one_blas_thread
