import pytest
import torch
from torch.nn import functional as F

from cnnlab.train.objectives.metric_losses import CosineMarginLoss, PrototypicalLoss


def test_prototypical_loss_matches_its_definition():
    embeddings, expected = F.normalize(torch.randn(12, 5)), []
    for query in range(12):
        supports = [[n for n in range(4 * way, 4 * way + 4) if n != query] for way in range(3)]
        prototypes = torch.stack([embeddings[support].mean(0) for support in supports])
        cosines = torch.cosine_similarity(embeddings[query], prototypes)
        cosines[query // 4] -= 0.2
        expected.append(-(16 * cosines).log_softmax(0)[query // 4])
    torch.testing.assert_close(PrototypicalLoss()(embeddings, None), torch.stack(expected).mean())


@pytest.mark.slow
def test_cosine_margin_loss_matches_pytorch_metric_learning():
    from pytorch_metric_learning.losses import CosFaceLoss  # slow import

    criterion, reference = CosineMarginLoss(7, 5), CosFaceLoss(7, 5, margin=0.2, scale=16)
    reference.weight.data = criterion.proxies.data
    embeddings, labels = F.normalize(torch.randn(30, 5)), torch.arange(30) % 7
    losses, correct = criterion(embeddings, labels)
    torch.testing.assert_close(losses.mean(), reference(embeddings, labels))
    assert torch.equal(correct, reference.get_logits(embeddings).argmax(1) == labels)
