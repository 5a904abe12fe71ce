"""Mixed precision written into an ONNX graph. TensorRT 11 takes its types from nowhere else."""

import onnx
import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper

from uq_perception.runtimes.network import TRUNK_OUTPUT
from uq_perception.runtimes.onnx_nodes import WEIGHTED, downstream, reads, tail, upstream

# Normalisation, powers and whatever else is not listed can overflow, and stays in FP32.
_SAFE = WEIGHTED | {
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
    trunk = downstream(graph.node, [value.name for value in inputs]) - _head(graph)
    if precision == torch.bfloat16:
        trunk -= downstream(graph.node, [TRUNK_OUTPUT])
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
    nodes = upstream(nodes, needed)
    needed.update(name for node in nodes for name in reads(node))
    kept = [tensor for tensor in graph.initializer if tensor.name in needed]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, inputs, graph.output, kept),
        opset_imports=model.opset_import,
        functions=model.functions,
        ir_version=max(model.ir_version, 4),  # before that, weights had to be listed as inputs
    )


def _head(graph: onnx.GraphProto) -> set[str]:
    """The tensors of the last weighted layers, and all that follow them or a tap."""
    read = {name for node in graph.node for name in reads(node)}
    outputs = {value.name for value in graph.output}
    ending = [node for node in graph.node if not (outputs & read).intersection(node.output)]
    last = {name for node in tail(ending, outputs - read) for name in node.output}
    return last | downstream(graph.node, outputs & read)


def _cast(source: str, target: str, kind: int) -> NodeProto:
    return helper.make_node("Cast", [source], [target], f"cast to {target}", to=kind)
