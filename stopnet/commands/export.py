"""`stopnet export`."""

from argparse import Namespace

from stopnet.model.export import export
from stopnet.model.storage import load_model
from stopnet.runtime.errors import require


def run(arguments: Namespace) -> None:
    output = arguments.output
    require(not output.is_dir(), f"{output}: is a folder. Give a file's name.")
    require(output.suffix != ".safetensors", f"{output}: that is a model's name. Use .pt, .pt2 or .onnx.")
    export(load_model(arguments.run), output, arguments.part, arguments.system, arguments.format)
    print(f"Wrote {output}")
