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
from stopnet.model.model import Model
from stopnet.model.portable import follow_the_input
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.extras import install_hint
from stopnet.runtime.files import atomic

FORMATS = ("torchscript", "pt2", "onnx")
ONNX_BYTES = 2 * 10**9
METADATA = "stopnet.json"
Runner = Callable[[Tensor, Tensor], Tensor]  # an exported file, loaded again


def _example(batch: int, samples: int) -> tuple[Tensor, Tensor]:
    waveforms = torch.randn(batch, samples, generator=torch.Generator().manual_seed(0))
    return waveforms, samples - 170 * torch.arange(batch)


def _program(module: nn.Module) -> torch.export.ExportedProgram:
    free = torch.export.Dim.DYNAMIC
    return torch.export.export(module, _example(3, 7001), dynamic_shapes=({0: free, 1: free}, {0: free}))


def _with_traced_encoders(module: nn.Module) -> nn.Module:
    """A copy in which each pretrained encoder is a trace, since the code of `transformers` cannot be scripted."""
    encoders = [each for each in module.modules() if isinstance(each, Encoder)]
    traces: dict[int, Any] = {
        id(each): torch.jit.trace(each, _example(3, 7001), check_trace=False) for each in encoders
    }
    return copy.deepcopy(module, memo=traces)


def _torchscript(module: nn.Module, path: Path, metadata: str) -> Runner:
    present = all(hasattr(torch.jit, name) for name in ("script", "save", "load"))
    require(present, f"torch {torch.__version__} has no TorchScript. Use --format pt2 or --format onnx.")
    torch.jit.save(torch.jit.script(_with_traced_encoders(module)), path, {METADATA: metadata})
    return torch.jit.load(path)


def _pt2(module: nn.Module, path: Path, metadata: str) -> Runner:
    with path.open("wb") as file:
        torch.export.save(follow_the_input(_program(module)), file, extra_files={METADATA: metadata})
    return torch.export.load(io.BytesIO(path.read_bytes())).module()


def _onnx(module: nn.Module, path: Path, metadata: str) -> Runner:
    require(find_spec("onnxscript") and find_spec("onnxruntime"), f"ONNX is an extra. {install_hint('onnx')}")
    import onnxruntime

    size = sum(tensor.nbytes for tensor in module.state_dict().values())
    require(size < ONNX_BYTES, "An ONNX file holds 2 GB at most, and this model is larger. Use --format pt2.")
    program = torch.onnx.export(_program(module), output_names=["output"], verbose=False)
    assert program is not None
    program.model.metadata_props[METADATA] = metadata
    path.write_bytes(program.model_proto.SerializeToString())
    session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])

    def run(waveforms: Tensor, lengths: Tensor) -> Tensor:
        (output,) = session.run(None, {"waveforms": waveforms.numpy(), "lengths": lengths.numpy()})
        return torch.from_numpy(output)

    return run


def export(
    model: Model, path: Path, part: str = "features", system: str | None = None, kind: str = "torchscript"
) -> None:
    """Write the front end, or the whole classifier. The file is kept only if it matches the eager module."""
    require(part in ("features", "classifier") and kind in FORMATS, f"Cannot export {part!r} as {kind!r}.")
    classifier = model.classifier(system)
    module = classifier if part == "classifier" else classifier.front_end
    about = {"kind": model.kind, "version": model.version, "settings": model.settings}
    if part == "classifier":
        about |= {"labels": classifier.labels, "tasks": classifier.tasks}
    write = {"torchscript": _torchscript, "pt2": _pt2, "onnx": _onnx}[kind]
    with atomic(path) as scratch, warnings.catch_warnings(), contextlib.ExitStack() as stack, torch.no_grad():
        warnings.simplefilter("ignore")  # deprecations inside torch's exporters
        logging.disable(logging.WARNING)
        stack.callback(logging.disable, logging.NOTSET)
        try:
            run = write(module, scratch, json.dumps(about))
        except (StopnetError, OSError):
            raise
        except Exception as failure:  # each exporter has errors of its own, for code that it cannot follow
            cause = " ".join(str(failure).split())[:300]
            raise StopnetError(
                f"torch cannot export this model as {kind}. Try another --format. It says: {cause}"
            ) from None
        for example in (_example(1, 4321), _example(5, 9000)):
            expected = module(*example)
            error = (run(*example) - expected).abs().max() / expected.abs().max().clamp(min=1)
            require(error < 2e-3, f"The {kind} file differs from the model by {error:.2g}, so it was not written.")
