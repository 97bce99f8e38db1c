"""Select a fraction of the split groups: stratified by class, or by identity."""

from collections import Counter, defaultdict
from collections.abc import Callable

import pandas as pd


def sample_identities(images: pd.DataFrame, fraction: float, decided: dict[int, bool]) -> pd.Index:
    """Sample `fraction` of the identities, but at least two, since an episode needs two ways."""
    identities = images.drop_duplicates("label").assign(label="")
    rows = sample_stratified(identities, fraction, decided, min_count=2)
    groups = identities["split_group"][rows]
    return images.index[images["split_group"].isin(groups)]


def sample_stratified(
    images: pd.DataFrame, fraction: float, decided: dict[int, bool], min_count: int = 0
) -> pd.Index:
    """Greedily select the split groups that bring their classes closer to `fraction`.

    A class is also filled up to `min_count`. The groups in `decided` keep their decision, and the
    others are sampled in order of arrival.
    """
    totals, selected = Counter[str](), Counter[str]()  # images per class
    is_selected = dict(decided)
    for _, batch in images.groupby("arrival"):
        groups: dict[int, Counter[str]] = defaultdict(Counter)
        for group, label in zip(
            batch["split_group"].tolist(), batch["label"].tolist(), strict=True
        ):
            groups[group][label] += 1
            totals[label] += 1
        for group in sorted(groups, key=lambda group: group not in is_selected):
            counts = groups[group].items()
            if group not in is_selected:
                # The decrease in the squared error between the selected and the target counts.
                gain = sum(
                    count * (2 * (fraction * totals[label] - selected[label]) - count)
                    for label, count in counts
                )
                is_useful = gain > 0 or any(
                    selected[label] < min_count and 2 * count <= totals[label]
                    for label, count in counts
                )
                # Every class keeps at least one training image.
                is_selected[group] = is_useful and all(
                    selected[label] + count < totals[label] for label, count in counts
                )
            if is_selected[group]:
                selected.update(groups[group])
    return images.index[images["split_group"].map(is_selected).astype(bool)]


type Sampler = Callable[[pd.DataFrame, float, dict[int, bool]], pd.Index]
SAMPLERS: dict[str, Sampler] = {  # by preprocess.split_by
    "image": sample_stratified,
    "identity": sample_identities,
}
