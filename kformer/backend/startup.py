"""Settings for a whole process: choosing a backend, importing it without its noise, and how memory is freed."""

import contextlib
import ctypes
import gc
import importlib.metadata
import importlib.util
import os
import platform
import sys
import tempfile
from collections.abc import Iterator

from kformer.support.messages import KformerError

BACKENDS = ("tensorflow", "jax", "torch")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def start(backend: str | None = None) -> None:
    """Import Keras on `backend`, or on the one that `KERAS_BACKEND` or Keras's own settings name."""
    backend = backend or os.environ.get("KERAS_BACKEND")
    if backend:
        if backend not in BACKENDS:
            raise KformerError(
                f"There is no backend {backend!r}; choose one of {', '.join(BACKENDS)}."
            )
        if not importlib.util.find_spec(backend):
            raise KformerError(
                f"The backend {backend} is not installed; run `pip install {backend}`."
            )
        os.environ["KERAS_BACKEND"] = backend
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    prefer_onednn()
    with quiet():
        try:
            with collecting_rarely():
                import keras
        except ModuleNotFoundError as error:
            raise KformerError(
                f"{error.name} is not installed; install it, or choose another --backend."
            ) from None

        gc.freeze()  # what was imported is never garbage
        keras.config.disable_traceback_filtering()  # it slows every call of a layer
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            tf.debugging.disable_traceback_filtering()
            tf.config.list_physical_devices()  # the search for CUDA complains where there is none


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """Importing and tracing make millions of objects that last, which Python would search for garbage many times."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def prefer_onednn() -> None:
    """TensorFlow uses oneDNN's matrix products only on recent x86 processors, but they are faster on older ones too.

    It reads this setting once, as it is imported.
    """
    if platform.machine() == "x86_64" and "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def load_text_operations() -> None:
    """Import tensorflow-text, whose operations a SavedModel needs. It is built for one release of TensorFlow."""
    import tensorflow as tf

    try:
        import tensorflow_text  # noqa: F401
    except (ImportError, AttributeError, OSError, tf.errors.OpError) as error:
        found = next(
            (
                package.version
                for package in importlib.metadata.distributions(name="tensorflow-text")
            ),
            None,
        )
        problem = (
            f"tensorflow-text {found} does not load with"
            if found
            else "tensorflow-text is not installed beside"
        )
        release = ".".join(tf.__version__.split(".")[:2])
        raise KformerError(
            f"{problem} TensorFlow {tf.__version__}; run `pip install 'tensorflow-text=={release}.*'`."
        ) from error


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hold back what C++ code writes to standard error, which no setting silences, unless the block fails."""
    sys.stderr.flush()
    real = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except KformerError:
            raise
        except Exception:
            held.seek(0)
            os.write(real, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            os.close(real)


def silence_native_code() -> None:
    """`quiet` for good, for a process whose threads load models at any time. `TF_CPP_MIN_LOG_LEVEL=0` turns it off."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3":
        sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and the next step faults its pages in again.

    This affects the whole process, so it is never done on import, and `KFORMER_TUNE_ALLOCATOR=0` turns it off.
    """
    if os.environ.get("KFORMER_TUNE_ALLOCATOR") == "0" or platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, 1 << 30)
    mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
    mallopt(_M_ARENA_MAX, 1)
