"""Loading the newest version of an export, and running it in a session as TF Serving does."""

import itertools
import json
import time
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kformer.backend.startup import collecting_rarely
from kformer.serving.rest import Predict, version_number
from kformer.support.files import EXPORT_RECORD
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say, warn

AT_ONCE = (4, 1, 1)  # the calls that each of the server's queues runs at a time
_INITIALISER = "__saved_model_init_op"
_FOR_BEST = ("checked", "with_confidence", "serving_default")
"""The signatures that give the best translation. Each has the next one's outputs, and one more."""
_WARM_UP_SECONDS = 600
_POLL_SECONDS = 0.5

_Files = set[tuple[Path, int, int]]  # each with its size and the time of its last change


class Version:
    """One version of an export, loaded and ready to run.

    Loading raises nearly anything if its folder is damaged.
    """

    def __init__(self, path: Path) -> None:
        (saved,) = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs
        self.name = path.parent.name  # the model's
        self.number = int(path.name)
        self.signatures = saved.signature_def
        self.inputs = {
            name: list(signature.inputs)
            for name, signature in self.signatures.items()
            if name != _INITIALISER
        }
        # An older export has fewer signatures.
        self.fullest_signature = next(name for name in _FOR_BEST if name in self.inputs)
        self.record = _read_record(path)
        self.languages = Languages(*(self.record.get("languages") or ()))
        self._session = _open_session(saved, path)

        warm_up = Predict("serving_default", [{"text": b"a"}])  # a first call is slow
        self.run(warm_up, queue=0, deadline=time.monotonic() + _WARM_UP_SECONDS)

    def run(self, predict: Predict, queue: int, deadline: float) -> list[dict[str, Any]]:
        """Return each row's outputs, computed by the threads of this `queue`.

        Each queue has its own threads, so that a long call cannot hold up a short one.
        """
        # Each signature's first call takes seconds, so the fullest answers for those like it.
        is_for_best = predict.signature in _FOR_BEST
        signature = self.signatures[self.fullest_signature if is_for_best else predict.signature]
        feeds = {}
        for name, tensor in signature.inputs.items():
            feeds[tensor.name] = [row[name] for row in predict.rows]
        fetches = {name: tensor.name for name, tensor in sorted(signature.outputs.items())}

        milliseconds = max(1, int(1000 * (deadline - time.monotonic())))
        options = tf.compat.v1.RunOptions(timeout_in_ms=milliseconds, inter_op_thread_pool=queue)
        outputs = self._session.run(fetches, feeds, options)

        wanted = sorted(self.signatures[predict.signature].outputs)
        columns = [outputs[name].tolist() for name in wanted]
        return [dict(zip(wanted, row, strict=True)) for row in zip(*columns, strict=True)]

    def metadata(self) -> dict[str, Any]:
        """Return the signatures, in TF Serving's JSON."""
        signatures = {}
        for name, signature in self.signatures.items():
            signatures[name] = MessageToDict(
                signature,
                preserving_proto_field_name=True,
                always_print_fields_with_no_presence=True,
            )
        return {"signature_def": {"signature_def": signatures}}


def _read_record(path: Path) -> dict[str, Any]:
    """Return what kformer recorded about an export. An older export has no record."""
    try:
        return dict(json.loads((path / EXPORT_RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _open_session(saved: Any, path: Path) -> Any:
    """Return a session of the `saved` graph, with its weights restored and its tables filled."""
    _simplify(saved.graph_def)
    with tf.Graph().as_default(), collecting_rarely():
        tf.import_graph_def(saved.graph_def, name="")
        session = tf.compat.v1.Session(config=_session_config())
    weights = {saved.saver_def.filename_tensor_name: str(path / "variables/variables")}
    session.run(saved.saver_def.restore_op_name, weights)
    session.run(saved.signature_def[_INITIALISER].outputs[_INITIALISER].name)
    return session


def _session_config() -> Any:
    """Return a session's settings: threads for each queue, and little optimising.

    TensorFlow's graph optimiser would take three quarters of a load, and does not make a search
    faster. So it only inlines functions and merges equal operations, once.
    """
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, intra_op_parallelism_threads=1)
    for _ in AT_ONCE:
        config.session_inter_op_thread_pool.add()
    passes = config.graph_options.rewrite_options
    passes.optimizers.extend(["pruning", "function", "common_subgraph_elimination"])
    passes.meta_optimizer_iterations = passes.ONE
    return config


def _simplify(graph: Any) -> None:
    """Keep the graph optimiser from running again for each function.

    The shapes that only it would use are dropped too.
    """
    unoptimised = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    unoptimised.graph_options.rewrite_options.disable_meta_optimizer = True
    in_functions = [function.node_def for function in graph.library.function]
    for node in itertools.chain(graph.node, *in_functions):
        node.attr.pop("_output_shapes", None)
        if node.op.endswith("PartitionedCall"):
            node.attr["config_proto"].s = unoptimised.SerializeToString()


class Watcher:
    """Keeps in `version` the newest version in a folder that can be loaded."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._problems: list[str] = []  # those that the user has not been told yet
        self._served: tuple[Path, _Files] | None = None
        self._damaged: dict[Path, _Files] = {}  # each is tried again if its files change
        first = self._load_newest()
        if not first:
            problem = self._problems[0] if self._problems else f"{directory} has no version"
            raise KformerError(f"{problem}; export the model again.")
        self.version: Version = first

    def watch(self) -> None:
        """Look for a newer version, for ever. A request keeps the version that it began with."""
        while True:
            while self._problems:
                warn(f"{self._problems.pop(0)}; serving version {self.version.number}")
            time.sleep(_POLL_SECONDS)
            new = self._load_newest()
            if new:
                self.version = new
                say(f"now serving version {new.number} of {self._directory.name}")

    def _load_newest(self) -> Version | None:
        """Return the newest version that loads, or `None` if none beats the one being served."""
        for path in _newest_first(self._directory):
            files = _files(path)
            is_tried = (path, files) == self._served or self._damaged.get(path) == files
            if not is_tried:
                version = self._load(path, files)
                if version:
                    return version
            if self._served and path == self._served[0]:
                break
        return None

    def _load(self, path: Path, files: _Files) -> Version | None:
        """Return the version in `path`, or note that it is damaged and return `None`."""
        try:
            version = Version(path)
        except Exception as error:  # a damaged export can raise nearly anything
            if path not in self._damaged:
                self._problems.append(_describe_damage(path, error))
            self._damaged[path] = files
            return None
        self._served = (path, files)
        self._damaged.pop(path, None)
        return version


def _newest_first(directory: Path) -> list[Path]:
    """Return the folders of the versions in `directory`, the highest number first."""
    numbered = [path for path in directory.glob("*") if version_number(path.name) is not None]
    return sorted(numbered, key=lambda path: int(path.name), reverse=True)


def _describe_damage(path: Path, error: Exception) -> str:
    one_line = " ".join(str(error).split())
    cause = f"{type(error).__name__}: {one_line:.200}"
    return f"{path} cannot be loaded, and may be damaged or half-written ({cause})"


def _files(version: Path) -> _Files:
    """Return the state of a version's files, or nothing if they change while they are listed."""
    try:
        statuses = {path: path.stat() for path in version.rglob("*") if path.is_file()}
    except OSError:
        return set()
    return {(path, status.st_size, status.st_mtime_ns) for path, status in statuses.items()}
