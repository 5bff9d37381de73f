"""Rewriting two everyday operations that LiteRT's converter refuses, in a traced graph.

So the search's code, and a user's own layers, may write `x[:, None]` and `ops.argmax` as usual.
"""

from typing import Any

import tensorflow as tf

_INT32 = tf.int32.as_datatype_enum
_SIGN_BIT = -(2**31)


def rewrite(graph: Any) -> None:
    """Rewrite those operations in all the functions of a `GraphDef`."""
    for function in graph.library.function:
        nodes = {node.name: node for node in function.node_def}
        for node in nodes.values():
            if node.op == "StridedSlice" and _mask(node, "new_axis_mask"):
                _expand_before_slicing(function, node, begin=_input(node, 1, nodes))
            elif node.op == "BitwiseAnd" and _is_sign_bit(_input(node, 1, nodes)):
                _take_sign_by_comparing(function, node)


def _expand_before_slicing(function: Any, node: Any, begin: Any) -> None:
    """Add a slice's new axes by `ExpandDims`, and let the slice take the whole of each.

    The converter lets a slice add axes only if it knows the shape.
    """
    for axis in _axes_to_add(node, begin):
        name = f"{node.name}/axis_{axis}"
        inputs = [node.input[0], _constant(function, name, axis)]
        _add(function, f"{name}/added", "ExpandDims", inputs, T=node.attr["T"].type, Tdim=_INT32)
        node.input[0] = f"{name}/added:output:0"
    new_axes = _mask(node, "new_axis_mask")
    node.attr["new_axis_mask"].i = 0
    node.attr["begin_mask"].i |= new_axes
    node.attr["end_mask"].i |= new_axes


def _axes_to_add(node: Any, begin: Any) -> list[int]:
    """Return a slice's new axes, in the order to add them. Those after `...` count from the end."""
    new_axes = _mask(node, "new_axis_mask")
    ellipsis = _mask(node, "ellipsis_mask")
    places = [place for place in range(new_axes.bit_length()) if new_axes >> place & 1]
    before = [place for place in places if not ellipsis or 1 << place < ellipsis]
    after = [place for place in reversed(places) if place not in before]
    (begin_shape,) = begin.attr["_output_shapes"].list.shape
    index_count = begin_shape.dim[0].size
    return before + [place - index_count for place in after]


def _mask(node: Any, name: str) -> int:
    """Return one of a slice's masks, whose bit `i` is for index `i`. One of 0 is not stored."""
    return node.attr[name].i if name in node.attr else 0


def _is_sign_bit(node: Any) -> bool:
    if node is None or node.op != "Const" or node.attr["dtype"].type != _INT32:
        return False
    return tf.make_ndarray(node.attr["value"].tensor).tolist() == _SIGN_BIT


def _take_sign_by_comparing(function: Any, node: Any) -> None:
    """Turn `x & SIGN_BIT`, by which Keras's `argmax` finds -0.0, into `(x < 0) * SIGN_BIT`."""
    name = node.name
    zero = _constant(function, f"{name}/zero", 0)
    _add(function, f"{name}/less", "Less", [node.input[0], zero], T=_INT32)
    from_bool = {"SrcT": tf.bool.as_datatype_enum, "DstT": _INT32}
    _add(function, f"{name}/cast", "Cast", [f"{name}/less:z:0"], **from_bool)
    node.op = "Mul"
    node.input[0] = f"{name}/cast:y:0"


def _input(node: Any, place: int, nodes: dict[str, Any]) -> Any:
    """Return the node that gives one of a node's inputs, or `None` for the function's argument."""
    name, _, _ = node.input[place].partition(":")
    return nodes.get(name)


def _constant(function: Any, name: str, value: int) -> str:
    """Add an integer to a function, and return the name of its output."""
    node = _add(function, name, "Const", [], dtype=_INT32)
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.int32))
    return f"{name}:output:0"


def _add(function: Any, name: str, operation: str, inputs: list[str], **types: int) -> Any:
    """Add a node whose attributes are all types, and return it."""
    node = function.node_def.add(name=name, op=operation, input=inputs)
    for attribute, kind in types.items():
        node.attr[attribute].type = kind
    return node
