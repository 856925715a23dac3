"""Fetching a pretrained encoder, and keeping only its first layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import nn

from stopnet.features.pretrained.wav2vec import has_wav2vec_frames
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.extras import install_hint
from stopnet.runtime.progress import say_once

WHISPER = "whisper"
BERT = "wav2vec2-bert"
_WEIGHTS = "model.safetensors"
_WEIGHTS_OR_SHARDS = [_WEIGHTS, "model-*.safetensors"]  # and no variant, such as model.fp32-*.safetensors


@contextmanager
def _explaining_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's HTTP client and safetensors have errors that share no other base.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise StopnetError(
            f"The encoder {name!r} could not be loaded: {cause}\nConnect to huggingface.co once, "
            "or download the model elsewhere and give its folder as features.name."
        ) from None


def _download(name: str) -> None:
    """Say how large the weights are and fetch them, unless they are on this machine already."""
    import huggingface_hub

    if Path(name).is_dir() or huggingface_hub.try_to_load_from_cache(name, _WEIGHTS):
        return
    files = huggingface_hub.snapshot_download(name, allow_patterns=_WEIGHTS_OR_SHARDS, dry_run=True)
    size = sum(file.file_size or 0 for file in files if file.will_download)
    if size:
        say_once(f"Downloading {name} from huggingface.co, once: {size / 1e6:,.0f} MB.")
        huggingface_hub.snapshot_download(name, allow_patterns=_WEIGHTS_OR_SHARDS)


def _is_supported(config: Any) -> bool:
    if config.model_type == BERT:
        return bool(config.position_embeddings_type == "relative_key")
    return config.model_type == WHISPER or has_wav2vec_frames(config)


def load_encoder(name: str, layers: int, final_norm: bool) -> Any:
    """Return the frozen encoder of the model with this `name` or folder. Only its first `layers` are read."""
    try:
        import transformers
    except ImportError:
        raise StopnetError(f"The pretrained encoder is an extra. {install_hint('encoder')}") from None
    transformers.logging.set_verbosity_error()
    with _explaining_failure(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    families = "Whisper, w2v-BERT 2.0, or of the wav2vec 2.0 family (wav2vec 2.0, HuBERT, WavLM)"
    require(_is_supported(config), f"{name!r} is not {families}.")
    require(0 <= layers <= config.num_hidden_layers, f"features.layer must be from 0 to {config.num_hidden_layers}.")
    config.num_hidden_layers = layers
    if config.model_type == WHISPER:
        config.decoder_layers = 0
    with _explaining_failure(name):
        _download(name)
        transformers.logging.disable_progress_bar()
        network = transformers.AutoModel.from_pretrained(name, config=config, use_safetensors=True)
    if config.model_type == WHISPER:
        network = network.encoder
        network.layer_norm = nn.Identity()
    else:
        network.masked_spec_embed = None  # It serves only pretraining, and some checkpoints leave it random.
        if getattr(config, "do_stable_layer_norm", False) and not final_norm:
            network.encoder.layer_norm = nn.Identity()
    return network.float().eval().requires_grad_(False)
