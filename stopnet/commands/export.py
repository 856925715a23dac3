"""`stopnet export`."""

from argparse import Namespace

from stopnet.model.export import export
from stopnet.model.interface import Interface
from stopnet.model.storage import load_model
from stopnet.runtime.errors import require


def run(arguments: Namespace) -> None:
    output = arguments.output
    require(not output.is_dir(), f"{output}: is a folder. Give a file's name.")
    require(output.suffix != ".safetensors", f"{output}: that is a model's name. Use .pt, .pt2 or .onnx.")
    interface = Interface(load_model(arguments.run), arguments.part, arguments.system, arguments.input)
    export(interface, output, arguments.format)
    result = "logits" if arguments.part == "classifier" else "features (--part classifier would give logits)"
    print(f"Wrote {output}, in which forward({', '.join(interface.inputs)}) gives {result}.")
