"""Starting a process: choosing a backend, and importing it without its noise."""

import contextlib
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
_STDERR = 2  # its file descriptor


def start(backend: str | None = None) -> None:
    """Import Keras on `backend`, or on the one that `KERAS_BACKEND` or its settings name."""
    _choose(backend or os.environ.get("KERAS_BACKEND"))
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


def check_backend_name(backend: str | None) -> None:
    """Refuse a name that is given and is no backend's."""
    if backend and backend not in BACKENDS:
        raise KformerError(f"There is no backend {backend!r}; choose one of {', '.join(BACKENDS)}.")


def _choose(backend: str | None) -> None:
    if not backend:
        return
    check_backend_name(backend)
    if not importlib.util.find_spec(backend):
        raise KformerError(f"The backend {backend} is not installed; run `pip install {backend}`.")
    os.environ["KERAS_BACKEND"] = backend


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """Look for garbage less often. Importing and tracing make millions of objects that last."""
    thresholds = gc.get_threshold()
    gc.set_threshold(1_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def prefer_onednn() -> None:
    """Have TensorFlow use oneDNN's matrix products on every x86 processor, not only recent ones.

    It reads this setting once, as it is imported.
    """
    if platform.machine() == "x86_64" and "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def register_with_keras() -> None:
    """Import the classes that `keras.saving.load_model` may meet in a `.keras` file.

    This does nothing until something else has imported Keras.
    """
    if "keras" in sys.modules:
        for module in ("compiling", "schedule"):
            importlib.import_module(f"kformer.training.{module}")


def load_text_operations() -> None:
    """Import tensorflow-text, which a SavedModel needs. It fits only one TensorFlow release."""
    import tensorflow as tf

    try:
        import tensorflow_text  # noqa: F401
    except (ImportError, AttributeError, OSError, tf.errors.OpError) as error:
        installed = next(iter(importlib.metadata.distributions(name="tensorflow-text")), None)
        if installed:
            problem = f"tensorflow-text {installed.version} does not load with"
        else:
            problem = "tensorflow-text is not installed beside"
        release = ".".join(tf.__version__.split(".")[:2])
        raise KformerError(
            f"{problem} TensorFlow {tf.__version__}; run "
            f"`pip install 'tensorflow-text=={release}.*'`."
        ) from error


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hold back what C++ code writes to standard error, and show it only if the block fails."""
    sys.stderr.flush()
    real = os.dup(_STDERR)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), _STDERR)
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
            os.dup2(real, _STDERR)
            os.close(real)


def silence_native_code() -> None:
    """Drop what C++ code writes from now on, in a process whose threads load models at any time.

    `TF_CPP_MIN_LOG_LEVEL=0` turns this off.
    """
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3":
        sys.stderr = os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace")
        os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR)
