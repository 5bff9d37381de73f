"""One version of a SavedModel, run in TensorFlow sessions, as TF Serving runs it."""

import contextlib
import itertools
import json
from pathlib import Path
from typing import Any, TypeAlias

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kformer.backend.startup import collecting_rarely
from kformer.files import EXPORT_RECORD
from kformer.serving.rest import Predict

Session: TypeAlias = tf.compat.v1.Session
_INITIALISER = "__saved_model_init_op"


class Version:
    """Raises nearly anything if the folder is damaged."""

    def __init__(self, path: Path) -> None:
        self.path, self.number = path, int(path.name)
        (saved,) = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs
        self._signatures = saved.signature_def
        _simplify(saved.graph_def)
        with tf.Graph().as_default() as self._graph, collecting_rarely():
            tf.import_graph_def(saved.graph_def, name="")
            self._weights, self._assign_weights = _weights_of(self._graph)
        self.inputs = {name: list(one.inputs) for name, one in self._signatures.items() if name != _INITIALISER}
        self.record: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):  # an older export has none
            self.record = dict(json.loads((path / EXPORT_RECORD).read_bytes()))
        restore, file = saved.saver_def.restore_op_name, saved.saver_def.filename_tensor_name
        self._sessions = {0: self._open(restore, {file: str(path / "variables/variables")})}
        self.session(0, "serving_default")

    def session(self, queue: int, signature: str) -> Session:
        """A queue's own session, with its own threads and weights, and with the slow first call of `signature` made.

        Later sessions copy the weights of the first, which is never closed, because the files may have changed since.
        """
        if queue not in self._sessions:
            values = self._sessions[0][0].run(self._weights)
            self._sessions[queue] = self._open(self._assign_weights, dict(zip(self._weights, values, strict=True)))
        session, called = self._sessions[queue]
        if signature not in called:
            self.run(session, Predict(signature, {name: [b"a"] for name in self.inputs[signature]}, True))
            called.add(signature)
        return session

    def cancel(self, queue: int) -> None:
        """Closing a session stops whatever runs in it, which is TensorFlow's only public way to do that."""
        self._sessions.pop(queue)[0].close()

    def run(self, session: Session, predict: Predict, seconds: float = 0) -> dict[str, list[Any]]:
        signature = self._signatures[predict.signature]
        feeds = {signature.inputs[name].name: column for name, column in predict.columns.items()}
        fetches = {name: tensor.name for name, tensor in sorted(signature.outputs.items())}
        outputs = session.run(fetches, feeds, tf.compat.v1.RunOptions(timeout_in_ms=int(1000 * seconds)))
        return {name: values.tolist() for name, values in outputs.items()}

    def metadata(self) -> dict[str, Any]:
        """The signatures, in TF Serving's JSON."""
        options = {"preserving_proto_field_name": True, "always_print_fields_with_no_presence": True}
        signatures = {name: MessageToDict(one, **options) for name, one in self._signatures.items()}
        return {"signature_def": {"signature_def": signatures}}

    def _open(self, restore: Any, feeds: dict[Any, Any]) -> tuple[Session, set[str]]:
        session = Session(graph=self._graph, config=_session_config())
        session.run(restore, feeds)
        session.run(self._signatures[_INITIALISER].outputs[_INITIALISER].name)
        return session, set()


def _weights_of(graph: tf.Graph) -> tuple[list[tf.Tensor], list[tf.Operation]]:
    """Each variable's value, and an operation that assigns what is fed in the value's place."""
    handles = [node.outputs[0] for node in graph.get_operations() if node.type == "VarHandleOp"]
    values = [tf.raw_ops.ReadVariableOp(resource=handle, dtype=handle.op.get_attr("dtype")) for handle in handles]
    return values, [tf.raw_ops.AssignVariableOp(resource=h, value=v) for h, v in zip(handles, values, strict=True)]


def _session_config() -> Any:
    """TensorFlow's graph optimiser would take three quarters of a load, and does not make a search faster.

    So it only inlines functions and merges equal operations, once.
    """
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, use_per_session_threads=True)
    config.intra_op_parallelism_threads = 1
    passes = config.graph_options.rewrite_options
    passes.optimizers.extend(["pruning", "function", "common_subgraph_elimination"])
    passes.meta_optimizer_iterations = passes.ONE
    return config


def _simplify(graph: Any) -> None:
    """Keep that optimiser from running again for each function, and drop the shapes that only it would use."""
    unoptimised = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    unoptimised.graph_options.rewrite_options.disable_meta_optimizer = True
    for node in itertools.chain(graph.node, *(function.node_def for function in graph.library.function)):
        node.attr.pop("_output_shapes", None)
        if node.op.endswith("PartitionedCall"):
            node.attr["config_proto"].s = unoptimised.SerializeToString()
