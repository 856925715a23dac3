"""Files that run without stopnet. Every TorchScript call is here, since torch 2.16 drops them."""

import contextlib
import copy
import io
import json
import logging
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.features.encoder import Encoder
from stopnet.model.interface import Interface, padded_batch
from stopnet.model.portable import follow_the_input
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.extras import install_hint
from stopnet.runtime.files import atomic

FORMATS = ("torchscript", "pt2", "onnx")
ONNX_BYTES = 2 * 10**9
METADATA = "stopnet.json"
Runner = Callable[..., Tensor]  # an exported file, loaded again
_TRACED_SIZE = (3, 7001)  # rows and samples
_CHECKED_SIZES = ((1, 4321), (5, 9000))


def _program(module: nn.Module, interface: Interface) -> torch.export.ExportedProgram:
    example = interface.example(*_TRACED_SIZE)
    example[0].requires_grad_()  # so that no step is recorded that overwrites what a gradient needs
    free = [dict.fromkeys(range(argument.ndim), torch.export.Dim.DYNAMIC) for argument in example]
    with torch.enable_grad():
        return torch.export.export(module, example, dynamic_shapes=tuple(free))


def _with_traced_encoders(module: nn.Module) -> nn.Module:
    """A copy in which each pretrained encoder is a trace, since the code of `transformers` cannot be scripted."""
    encoders = [each for each in module.modules() if isinstance(each, Encoder)]
    traces: dict[int, Any] = {
        id(each): torch.jit.trace(each, padded_batch(*_TRACED_SIZE), check_trace=False) for each in encoders
    }
    return copy.deepcopy(module, memo=traces)


def _without_training_mode(module: torch.jit.ScriptModule) -> torch.jit.ScriptModule:
    """Return a module that always computes as in eval mode, since a parent's `train()` would wake its batch norms.

    Its tensors stay attributes, so that `.cuda()` still moves them.
    """
    tensors = [name for name, _ in (*module.named_parameters(), *module.named_buffers())]
    texts = [name for name in ("labels", "tasks") if hasattr(module, name)]
    return torch.jit.freeze(module.eval(), preserved_attrs=[*tensors, *texts], optimize_numerics=False)


def _torchscript(module: nn.Module, interface: Interface, path: Path, metadata: str) -> Runner:
    present = all(hasattr(torch.jit, name) for name in ("script", "freeze", "save", "load"))
    require(present, f"torch {torch.__version__} has no TorchScript. Use --format pt2 or --format onnx.")
    scripted = torch.jit.script(_with_traced_encoders(module))
    with path.open("wb") as file:
        torch.jit.save(_without_training_mode(scripted), file, {METADATA: metadata})
    return torch.jit.load(path)


def _pt2(module: nn.Module, interface: Interface, path: Path, metadata: str) -> Runner:
    with path.open("wb") as file:
        torch.export.save(follow_the_input(_program(module, interface)), file, extra_files={METADATA: metadata})
    return torch.export.load(io.BytesIO(path.read_bytes())).module()


def _onnx(module: nn.Module, interface: Interface, path: Path, metadata: str) -> Runner:
    require(find_spec("onnxscript") and find_spec("onnxruntime"), f"ONNX is an extra. {install_hint('onnx')}")
    import onnxruntime
    from onnxscript import optimizer

    size = sum(tensor.nbytes for tensor in module.state_dict().values())
    require(size < ONNX_BYTES, "An ONNX file holds 2 GB at most, and this model is larger. Use --format pt2.")
    # The full optimiser takes a tiny constant for zero, and so drops the floors that keep silence finite.
    names: dict[str, Any] = {"input_names": interface.inputs, "output_names": ["output"]}
    program = torch.onnx.export(_program(module, interface), **names, optimize=False, verbose=False)
    assert program is not None
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    program.model.metadata_props[METADATA] = metadata
    path.write_bytes(program.model_proto.SerializeToString())
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])

    def run(*arguments: Tensor) -> Tensor:
        inputs = {name: argument.numpy() for name, argument in zip(interface.inputs, arguments, strict=True)}
        (output,) = session.run(None, inputs)
        return torch.from_numpy(output)

    return run


def export(interface: Interface, path: Path, kind: str = "torchscript") -> None:
    """Write a file in one of the `FORMATS`. It is kept only if it matches the eager module."""
    require(kind in FORMATS, f"Cannot export as {kind!r}.")
    module = interface.module()
    write = {"torchscript": _torchscript, "pt2": _pt2, "onnx": _onnx}[kind]
    with atomic(path) as scratch, warnings.catch_warnings(), contextlib.ExitStack() as stack, torch.no_grad():
        warnings.simplefilter("ignore")  # deprecations inside torch's exporters
        logging.disable(logging.WARNING)
        stack.callback(logging.disable, logging.NOTSET)
        try:
            run = write(module, interface, scratch, json.dumps(interface.description()))
        except (StopnetError, OSError):
            raise
        except Exception as failure:  # each exporter has errors of its own, for code that it cannot follow
            cause = " ".join(str(failure).split())[:300]
            raise StopnetError(
                f"torch cannot export this model as {kind}. Try another --format. It says: {cause}"
            ) from None
        for size in _CHECKED_SIZES:
            example = interface.example(*size)
            expected = module(*example)
            error = (run(*example) - expected).abs().max() / expected.abs().max().clamp(min=1)
            require(error < 2e-3, f"The {kind} file differs from the model by {error:.2g}, so it was not written.")
