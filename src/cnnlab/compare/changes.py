"""Everything apart from the settings in which the causes of two outcomes differ."""

from cnnlab.core.config import fill_defaults
from cnnlab.preprocess.inventory import describe_data_change
from cnnlab.results.outcome import Outcome

SPLIT_KEYS = [
    f"preprocess.{name}"
    for name in ("split_by", "validation", "test", "folds", "split_seed", "copies", "keep", "only")
]


def describe_other_changes(baseline: Outcome, candidate: Outcome) -> dict[str, str]:
    """A description by subject: `data`, a custom model's path, `code` or a library."""
    old, new = baseline.causes, candidate.causes
    if not (old and new and baseline.data and candidate.data):
        return {"code": "one result is from 1.0.0, which recorded no data"} if old or new else {}
    changes = {}
    old_settings, new_settings = fill_defaults(baseline.settings), fill_defaults(candidate.settings)
    if old_settings["data.name"] == new_settings["data.name"]:
        same_split_settings = all(old_settings[key] == new_settings[key] for key in SPLIT_KEYS)
        if description := describe_data_change(baseline.data, candidate.data, same_split_settings):
            changes["data"] = description
    changes |= dict.fromkeys(list_differing_keys(old.model_files, new.model_files), "edited")
    if packages := list_differing_keys(old.code, new.code):
        changes["code"] = ", ".join(f"cnnlab.{name}" for name in packages)
    for name in list_differing_keys(old.versions, new.versions):
        changes[name] = f"{old.versions[name]} -> {new.versions[name]}"
    return changes


def list_differing_keys(old: dict[str, str], new: dict[str, str]) -> list[str]:
    """Among the keys that both have."""
    return [key for key, value in new.items() if old.get(key, value) != value]
