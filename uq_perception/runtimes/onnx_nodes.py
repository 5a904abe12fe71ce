"""Walking an ONNX graph, whose nodes are listed in an order in which they can run."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import TopologicalSorter

from onnx import NodeProto

WEIGHTED = frozenset({"Conv", "ConvTranspose", "Gemm", "MatMul"})
REARRANGING = frozenset({"Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten"})


def reads(node: NodeProto) -> Iterator[str]:
    """Its inputs, and what its branches and loop bodies take from around them."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from reads(inner)


def in_running_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Some converters to FP16 put their casts last. A list that is in order stays as it is."""
    maker = {name: number for number, node in enumerate(nodes) for name in node.output if name}
    needs = {
        n: {maker[name] for name in reads(node) if name in maker} for n, node in enumerate(nodes)
    }
    if all(earlier < number for number in needs for earlier in needs[number]):
        return list(nodes)
    return [nodes[number] for number in TopologicalSorter(needs).static_order()]


def downstream(nodes: Iterable[NodeProto], sources: Iterable[str]) -> set[str]:
    """The tensors that depend on the values of `sources`."""
    reached, found = set(sources), set()
    for node in nodes:
        if node.op_type != "Shape" and reached.intersection(reads(node)):
            reached.update(node.output)
            found.update(node.output)
    return found


def upstream(nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[NodeProto]:
    """The nodes that `outputs` need."""
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(reads(node))
            kept.append(node)
    return kept[::-1]


def tail(nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[NodeProto]:
    """The last weighted layers before `outputs`, and the nodes from there on.

    A product that only takes the mean of a softmax, as after a distribution head, is no layer.
    """
    shares: set[str] = set()
    for node in nodes:
        if node.op_type == "Softmax" or (node.op_type in REARRANGING and node.input[0] in shares):
            shares.update(node.output)
    needed, kept = set(outputs), []
    for node in reversed(nodes):
        if needed.intersection(node.output) and node.op_type != "Shape":
            if node.op_type not in WEIGHTED:
                needed.update(reads(node))
            elif node.input[0] in shares:
                needed.add(node.input[0])
            kept.append(node)
    return kept[::-1]
