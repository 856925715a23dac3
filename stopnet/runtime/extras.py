"""Telling a user how to install an optional part."""

import sys

# These match pyproject.toml. Hints name the packages directly, since a package index's "stopnet" is not this project.
EXTRAS = {
    "encoder": ["transformers>=5"],
    "espeak": ["espeakng-loader>=0.2.4"],
    "onnx": ["onnx>=1.17", "onnxruntime>=1.20", "onnxscript>=0.5"],
    "tensorboard": ["tensorboard>=2.16"],
    "sweeps": ["hydra-joblib-launcher>=1.2", "hydra-submitit-launcher>=1.2"],
}


def install_hint(extra: str) -> str:
    """Return a sentence with the command that installs `extra` into this Python, active environment or not."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    packages = " ".join(f'"{requirement}"' for requirement in EXTRAS[extra])
    return f"To install it, run: {python} -m pip install {packages}"
