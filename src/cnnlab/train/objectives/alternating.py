"""EnsNet's alternating optimization."""

import torch
from torch import Tensor

from cnnlab.train.objectives.base import Losses
from cnnlab.train.objectives.classification import ClassificationObjective


class AlternatingObjective(ClassificationObjective):
    """Each step updates the CNN with its own head, and then the subnetworks on the frozen CNN."""

    supports_distributed = False

    def iterate_losses(self, images: Tensor, targets: Tensor) -> Losses:
        trunk, heads = self.model.trunk, self.model.output_layer
        with self.autocast():
            base_logits = heads.base(trunk.train()(images))
        loss, scores = self.compute_loss(base_logits.float(), targets)
        yield loss, scores
        with self.autocast():
            with torch.no_grad():
                feature_maps = trunk.eval()(images)
            subnetwork_logits = heads.compute_subnetwork_logits(feature_maps)
        losses = [self.compute_loss(logits.float(), targets)[0] for logits in subnetwork_logits]
        yield torch.stack(losses).sum(), scores
