import pandas as pd
import torch

from cnnlab.use.served import _load_pyfunc
from support.inference import encode_photo, save_untrained_model


def test_served_model_runs_in_float32(tmp_path):
    served = _load_pyfunc(str(save_untrained_model(tmp_path / "model.safetensors")))
    flags, calls = (torch.backends.cudnn.conv, torch.backends.cuda.matmul), []
    served.classifier.model.network.register_forward_hook(
        lambda _, __, logits: calls.append([logits.dtype, *(flag.fp32_precision for flag in flags)])
    )
    with torch.backends.flags("tf32"), torch.autocast("cpu"):
        served.predict(pd.DataFrame({"image": [encode_photo(0)]}))
    assert calls == [[torch.float32, "ieee", "ieee"]]
