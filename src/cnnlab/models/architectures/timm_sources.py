"""Where a timm model's architecture and weights come from: timm's registry, or Hugging Face."""

import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import nn

from cnnlab.core.errors import UserError
from cnnlab.core.registry import HUB_PREFIX, TIMM_PREFIX
from cnnlab.core.schema import format_suggestion

# Only safetensors is read from Hugging Face, because anyone can upload a pickle there.
WEIGHTS_FILENAME = "model.safetensors"
CONFIG_FILENAME = "config.json"
MAX_TIMEOUT_SECONDS = 2**31 // 1000  # a longer one overflows the HTTP client's call to epoll


@dataclass(frozen=True)
class RegistrySource:
    name: str
    pretrained_config: Any
    hub_config = None

    def create_body(self, pretrained: bool) -> nn.Module:
        import timm  # lazy, because the import takes a second

        config = self.pretrained_config
        if pretrained and not config.hf_hub_id:
            return self._create_body_from_url()
        overlay = self._fetch_weights() if pretrained else None
        return timm.create_model(
            self.name, pretrained, pretrained_cfg_overlay=overlay, num_classes=0
        )

    def _fetch_weights(self) -> dict[str, str]:
        config = self.pretrained_config
        is_safetensors = (config.hf_hub_filename or "").endswith(".safetensors")
        filename = config.hf_hub_filename if is_safetensors else WEIGHTS_FILENAME
        return {"file": fetch_hub_file(config.hf_hub_id, filename)}

    def _create_body_from_url(self) -> nn.Module:
        """timm reads the file with `weights_only`, which runs no code from it."""
        import timm

        try:
            return timm.create_model(self.name, pretrained=True, num_classes=0)
        except Exception as error:  # the download and the formats have no common exception type
            raise UserError(
                f"Could not load the weights of {TIMM_PREFIX}{self.name} ({format_cause(error)}). "
                f"Download {self.pretrained_config.url} to "
                f"{Path(torch.hub.get_dir(), 'checkpoints')}, or select another train.model."
            ) from None


@dataclass(frozen=True)
class HubSource:
    name: str
    pretrained_config: Any
    hub_config: str  # the repository's config.json, which a model file stores
    model_arguments: dict[str, Any]

    def create_body(self, pretrained: bool) -> nn.Module:
        import timm

        repository = self.name.removeprefix(HUB_PREFIX)
        weights_file = fetch_hub_file(repository, WEIGHTS_FILENAME) if pretrained else None
        overlay = {"source": None, "file": weights_file}
        try:
            # With num_classes=0, timm would leave any missing weights at their random values.
            body: Any = timm.create_model(
                **self.model_arguments, pretrained=pretrained, pretrained_cfg_overlay=overlay
            )
        except Exception as error:  # the architectures have no common exception type
            raise UserError(
                f"{repository} does not match its {CONFIG_FILENAME} ({format_cause(error)}). "
                "Select another train.model."
            ) from None
        body.reset_classifier(0)
        return body


type TimmSource = RegistrySource | HubSource


def resolve_timm_source(name: str, hub_config: str | None = None) -> TimmSource:
    """`name` has no `timm/` prefix. A `hub_config` from a model file replaces the download."""
    if not name.startswith(HUB_PREFIX):
        return resolve_registry_source(name)
    if hub_config is None:
        config_file = fetch_hub_file(name.removeprefix(HUB_PREFIX), CONFIG_FILENAME)
        hub_config = Path(config_file).read_text(encoding="utf-8", errors="replace")
    return parse_hub_config(name, hub_config)


def resolve_registry_source(name: str) -> RegistrySource:
    import timm

    tagged_names = timm.list_pretrained()
    if name not in {*tagged_names, *(tagged.partition(".")[0] for tagged in tagged_names)}:
        suggestion = format_suggestion(name, tagged_names, 3)
        raise UserError(f"timm has no pretrained model {name!r}. {suggestion}")
    return RegistrySource(name, timm.get_pretrained_cfg(name))


def parse_hub_config(name: str, hub_config: str) -> HubSource:
    from timm.models import PretrainedCfg, resolve_model_input_args

    try:
        config = json.loads(hub_config)
        for key in "label_names", "label_descriptions":  # unused, and up to megabytes long
            config.pop(key, None)
        hub_config = json.dumps(config)
        # timm parses a configuration only from a file. It drops the keys that name other files.
        with TemporaryDirectory() as directory:
            Path(directory, CONFIG_FILENAME).write_text(hub_config, encoding="utf-8")
            arguments = resolve_model_input_args(f"local-dir:{directory}")
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(
            f"The {CONFIG_FILENAME} of {name} does not describe a model of the installed timm "
            f"({format_cause(error)}). Set train.model to a repository that timm has saved."
        ) from None
    return HubSource(name, PretrainedCfg(**arguments["pretrained_cfg"]), hub_config, arguments)


def fetch_hub_file(repository: str, filename: str) -> str:
    """The path in the Hugging Face cache. Only a cache miss causes a network request.

    `repository` is OWNER/NAME or OWNER/NAME@REVISION.
    """
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    repository_id, _, revision = repository.partition("@")
    try:
        path = try_to_load_from_cache(repository_id, filename, revision=revision or None)
        if isinstance(path, str):
            return path
        return hf_hub_download(repository_id, filename, revision=revision or None)
    except Exception as error:  # the client and its transports have no common exception type
        raise UserError(
            f"Could not get {filename} of {repository} from Hugging Face ({type(error).__name__}). "
            "Check that the repository has this file, and check the network; or set HF_HUB_CACHE "
            f"to a directory that `hf download {repository_id}` has populated."
        ) from None


def format_cause(error: Exception) -> str:
    """The first sentence only: the rest advises options of timm or PyTorch that cnnlab lacks."""
    first_sentence = " ".join(str(error).split()).partition(". ")[0]
    return f"{type(error).__name__}: {first_sentence:.160}"
