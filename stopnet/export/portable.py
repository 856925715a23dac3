"""Making an exported program run on the device of its input.

`torch.export` writes the device that it saw into the graph, so the program would stay on the CPU after `.cuda()`.
"""

import torch
from torch.export import ExportedProgram
from torch.fx import Node

aten = torch.ops.aten
_CONVERSIONS = (aten.to.device, aten.to.dtype_layout)


def _names_a_device(node: Node) -> bool:
    return any(isinstance(argument, torch.device) for argument in (*node.args, *node.kwargs.values()))


def _move_beside(node: Node, anchor: Node, before: Node) -> None:
    """Give every user of `node` a copy of it on the device of `anchor`. The new nodes go just `before` that one."""
    graph = node.graph
    value = node.meta["val"]
    users = list(node.users)
    with graph.inserting_before(before):
        example = graph.call_function(aten.new_empty.default, (anchor, [0]), {"dtype": value.dtype})
        moved = graph.call_function(aten.type_as.default, (node, example))
    example.meta["val"] = value.new_empty(0)
    moved.meta["val"] = value
    for user in users:
        user.replace_input_with(node, moved)


def follow_the_input(program: ExportedProgram) -> ExportedProgram:
    """Rewrite `program` in place, so that it computes wherever its weights and its first input are."""
    graph = program.graph
    signature = program.graph_signature
    nodes = list(graph.nodes)
    anchor = next(node for node in nodes if node.name == signature.user_inputs[0])
    first_operation = next(node for node in nodes if node.op != "placeholder")
    for node in nodes:
        if node.name in signature.inputs_to_lifted_tensor_constants:  # which `.cuda()` does not move
            _move_beside(node, anchor, first_operation)
        elif node.target is aten._assert_tensor_metadata.default:
            graph.erase_node(node)
        elif node.target in _CONVERSIONS:
            node.target, node.args, node.kwargs = aten.to.dtype, (node.args[0], node.meta["val"].dtype), {}
        elif _names_a_device(node):
            _move_beside(node, anchor, node.next)
    program.graph_module.recompile()
    return program
