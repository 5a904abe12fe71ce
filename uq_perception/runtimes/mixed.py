"""Mixed precision written into an ONNX graph. TensorRT 11 takes its types from nowhere else."""

from collections.abc import Iterable

import onnx
import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper

from uq_perception.runtimes.network import TRUNK_OUTPUT

_WEIGHTED = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
# Normalisation, powers and whatever else is not listed can overflow, and stays in FP32.
_SAFE = _WEIGHTED | {
    *("Add", "Sub", "Mul", "Div", "Softmax", "MaxPool", "AveragePool", "Resize", "Pad"),
    *("Relu", "LeakyRelu", "PRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Erf", "Gelu"),
    *("Identity", "Reshape", "Transpose", "Concat", "Split", "Slice", "Gather", "Expand"),
    *("Squeeze", "Unsqueeze", "Flatten"),
}


def with_reduced_trunk(model: onnx.ModelProto, precision: torch.dtype) -> onnx.ModelProto:
    """A copy whose trunk computes in FP16 or BF16. Inputs, outputs and head keep their types."""
    half = TensorProto.BFLOAT16 if precision == torch.bfloat16 else TensorProto.FLOAT16
    model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    floats = {name for name, tensor in weights.items() if tensor.data_type == TensorProto.FLOAT}
    floats |= {
        value.name
        for value in (*inputs, *graph.value_info, *graph.output)
        if value.type.tensor_type.elem_type == TensorProto.FLOAT
    }
    # What follows from constants and shapes alone, like a position code, is folded in FP32.
    trunk = _downstream(graph.node, [value.name for value in inputs]) - _head(graph)
    if precision == torch.bfloat16:
        trunk -= _downstream(graph.node, [TRUNK_OUTPUT])
    # A transformer's residual sums, which gather the rounding of every layer.
    trunk -= {node.input[0] for node in graph.node if node.op_type == "LayerNormalization"}
    nodes: list[NodeProto] = []
    halved: dict[str, str] = {}

    def half_of(name: str) -> str:
        if name in floats and name not in halved:
            halved[name] = f"{name}/half"
            if name in weights:
                values = numpy_helper.to_array(weights[name]).astype(
                    helper.tensor_dtype_to_np_dtype(half)
                )
                graph.initializer.append(numpy_helper.from_array(values, halved[name]))
            else:
                nodes.append(_cast(name, halved[name], half))
        return halved.get(name, name)

    for node in graph.node:
        originals = list(node.output)
        if node.op_type in _SAFE and originals[0] in trunk and set(originals) <= floats:
            data = 1 if node.op_type == "Resize" else len(node.input)  # its scales must be FP32
            node.input[:data] = [half_of(name) for name in node.input[:data]]
            halved |= {name: f"{name}/half" for name in originals}
            node.output[:] = [halved[name] for name in originals]
            nodes += [node, *(_cast(halved[name], name, TensorProto.FLOAT) for name in originals)]
        else:
            nodes.append(node)

    needed = {value.name for value in graph.output}
    nodes = _upstream(nodes, needed)
    needed.update(name for node in nodes for name in node.input)
    kept = [tensor for tensor in graph.initializer if tensor.name in needed]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, inputs, graph.output, kept),
        opset_imports=model.opset_import,
        ir_version=max(model.ir_version, 4),  # before that, weights had to be listed as inputs
    )


def _head(graph: onnx.GraphProto) -> set[str]:
    """The tensors of the last weighted layers, and all that follow them or a tap."""
    read = {name for node in graph.node for name in node.input}
    taps = [value.name for value in graph.output if value.name in read]
    open_ends = {value.name for value in graph.output} - read
    head: set[str] = set()
    for node in reversed(graph.node):
        if open_ends.intersection(node.output):
            head.update(node.output)
            if node.op_type not in _WEIGHTED | {"Shape"}:
                open_ends.update(set(node.input) - set(taps))
    return head | _downstream(graph.node, taps)


def _downstream(nodes: Iterable[NodeProto], sources: list[str]) -> set[str]:
    """The tensors that depend on the values of `sources`."""
    reached = set(sources)
    for node in nodes:
        if node.op_type != "Shape" and reached.intersection(node.input):
            reached.update(node.output)
    return reached - set(sources)


def _upstream(nodes: list[NodeProto], outputs: set[str]) -> list[NodeProto]:
    """The nodes that `outputs` need."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    return kept[::-1]


def _cast(source: str, target: str, kind: int) -> NodeProto:
    return helper.make_node("Cast", [source], [target], f"cast to {target}", to=kind)
