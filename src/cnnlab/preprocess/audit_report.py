"""Report an audit: its findings, the actions taken, and the errors that stop a run."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pandas as pd

from cnnlab.core.config import Preprocess
from cnnlab.core.schema import format_suggestion
from cnnlab.preprocess.audit import LEAKED_REASON, Audit
from cnnlab.preprocess.decode import MAX_WHITE_LEVEL

MAX_BROKEN_COUNT, MAX_BROKEN_FRACTION = 3, 0.05  # exceeding both stops a run
MAX_LEAKED_COUNT, MAX_LEAKED_FRACTION = 20, 0.1  # likewise
IMBALANCE_RATIO = 3
MAX_EXAMPLES = 5
EXACT_MODE_HINT = "If distinct images are detected as duplicates, set preprocess.copies to exact."
RESAMPLE_HINT = "Another preprocess.split_seed samples new splits, which need a new baseline."


def build_audit_report(audit: Audit, config: Preprocess, white_level: int) -> dict[str, Any]:
    """Return the content of findings.json. A broken file counts as rejected."""
    used = select_files(audit, "used")
    statuses = build_file_table(audit)["status"].tolist()
    counts = {"files": len(audit.files)} | {
        status: statuses.count(status) for status in ("used", "litter", "rejected")
    }
    class_counts = pd.crosstab(used["label"], used["split"])
    checks = SPLIT_CHECKS[config.split_by]
    error = (
        find_broken_files_error(audit)
        or find_regrouping_error(audit)
        or checks.find_error(audit, config)
    )
    return {
        "summary": [
            *format_counts(counts, class_counts),
            *describe_files(audit, config, white_level),
            *checks.describe_splits(audit, class_counts, config),
        ],
        "counts": counts,
        "classes": class_counts.to_dict("index"),
        "errors": [error] if error else [],
        "exact_copies": audit.exact_duplicates,
        "near_copies": audit.near_duplicates,
        "conflicts": audit.label_conflicts,
        "overlaps": audit.leakage,
        "flat": audit.flat_images,
    }


def build_file_table(audit: Audit) -> pd.DataFrame:
    return audit.files.replace({"status": {"broken": "rejected", "table": "litter"}})


def select_files(audit: Audit, status: str) -> pd.DataFrame:
    return audit.files[audit.files["status"] == status]


def format_examples(names: list[str], separator: str = ", ") -> str:
    omitted_count = len(names) - MAX_EXAMPLES
    suffix = f"{separator}and {omitted_count:,} more" if omitted_count > 0 else ""
    return separator.join(names[:MAX_EXAMPLES]) + suffix


def format_with_reasons(files: pd.DataFrame) -> str:
    return format_examples((files["path"] + " (" + files["reason"] + ")").tolist(), "; ")


def format_counts(counts: dict[str, int], class_counts: pd.DataFrame) -> list[str]:
    def get_sort_key(split: str) -> tuple[bool, bool, bool, int, str]:
        return split == "transfer", split == "test", split == "validation", len(split), split

    class_sizes, split_sizes = class_counts.sum(axis=1), class_counts.sum()
    classes = [f"{label} {size:,}" for label, size in class_sizes.items()]
    splits = [f"{name} {split_sizes[name]:,}" for name in sorted(class_counts, key=get_sort_key)]
    return [
        "{files:,} files: {used:,} used, {litter:,} litter, {rejected:,} rejected.".format(
            **counts
        ),
        f"Classes: {format_examples(classes)}.",
        f"Splits: {', '.join(splits)}.",
    ]


def describe_files(audit: Audit, config: Preprocess, white_level: int) -> Iterator[str]:
    if len(tables := select_files(audit, "table")):
        yield f"Table: {format_with_reasons(tables)}."
    for status, title in ("broken", "Broken, and skipped"), ("rejected", "Excluded"):
        if len(files := select_files(audit, status)):
            yield f"{title} ({len(files):,}): {format_with_reasons(files)}."
    findings = {
        "Exact duplicates": (audit.exact_duplicates, "Each is used at most once."),
        "Near duplicates": (audit.near_duplicates, "Each set stays in one split."),
        "Duplicates with different labels": (
            audit.label_conflicts,
            "Exact duplicates are excluded, and near duplicates are kept; check the labels.",
        ),
        "Data leakage, by duplicates or groups across your splits": (
            audit.leakage,
            "They stay in test, or else in validation, and are excluded from the other splits.",
        ),
    }
    for title, (path_sets, action) in findings.items():
        if path_sets:
            action = "preprocess.copies is ignore." if config.copies == "ignore" else action
            count = f"{len(path_sets):,} set{'s' * (len(path_sets) > 1)}"
            yield f"{title}: {count}, such as {format_examples(path_sets[0], ' = ')}. {action}"
    if white_level != MAX_WHITE_LEVEL:
        yield (
            f"The 16-bit grayscale images use {white_level.bit_length()} bits, "
            f"so the white level is {white_level:,}."
        )
    if flat_images := audit.flat_images:
        yield f"Nearly uniform color ({len(flat_images):,}): {format_examples(flat_images)}."


def describe_class_splits(
    audit: Audit, class_counts: pd.DataFrame, config: Preprocess
) -> Iterator[str]:
    sizes = class_counts.get("train", class_counts.sum(axis=1))
    if len(sizes) and sizes.max() >= IMBALANCE_RATIO * sizes.min():
        yield (
            f"Class imbalance: {sizes.idxmax()} has {sizes.max():,} training images, and "
            f"{sizes.idxmin()} has {sizes.min():,}. Try augment.balance."
        )
    if config.validation and not (audit.splits == "validation").any(axis=None):
        yield "No validation split: there are too few images or groups for preprocess.validation."
    for split in "validation", "test":
        if split in class_counts and (is_missing := class_counts[split] == 0).any():
            labels = format_examples(class_counts.index[is_missing].tolist())
            yield f"No {split} image for: {labels}. Their {split} metrics are n/a."


def describe_identity_splits(
    audit: Audit, class_counts: pd.DataFrame, config: Preprocess
) -> Iterator[str]:
    used = select_files(audit, "used")
    nested_count = sum(
        f"/{label}/" in f"/{path}".rpartition("/")[0]
        for label, path in used[["label", "path"]].to_numpy()
    )
    if 2 * nested_count > len(used):
        yield (
            f"The subdirectories of {used['label'].iloc[0]} count as one identity. If they are "
            "separate identities, move them up one level, or label them in a labels.csv."
        )
    counts = [f"{split} {count:,}" for split, count in (class_counts > 0).sum().items()]
    yield f"Identities: {', '.join(counts)}."


def find_broken_files_error(audit: Audit) -> str | None:
    broken = select_files(audit, "broken")
    image_count = (~audit.files["status"].isin(["litter", "table"])).sum()
    if len(broken) <= max(MAX_BROKEN_COUNT, MAX_BROKEN_FRACTION * image_count):
        return None
    return (
        f"{len(broken):,} of {image_count:,} images are broken or missing, which is over "
        f"{MAX_BROKEN_FRACTION:.0%}: {format_with_reasons(broken)}. Fix or remove them."
    )


def find_regrouping_error(audit: Audit) -> str | None:
    leaked_count = (audit.images["reason"] == LEAKED_REASON).sum()
    if leaked_count <= max(MAX_LEAKED_COUNT, MAX_LEAKED_FRACTION * len(audit.images)):
        return None
    return (
        f"{leaked_count:,} images are now linked to another split than their own, by groups, "
        f"identities or duplicates, and would be excluded. {RESAMPLE_HINT}"
    )


def find_class_split_error(audit: Audit, config: Preprocess) -> str | None:
    labels = audit.files["label"].reindex(audit.splits.index)
    classes = sorted(set(select_files(audit, "used")["label"]))
    if len(classes) < 2:
        subject = f"Only the class {classes[0]} has" if classes else "No class has"
        return (
            f"{subject} usable images, but at least two classes are required. "
            "Give each class a directory or a label."
        )
    if unknown := [label for label in config.keep if label not in classes]:
        suggestion = format_suggestion(unknown[0], classes)
        return f"preprocess.keep has the unknown class {unknown[0]!r}. {suggestion}"

    hint = f" {EXACT_MODE_HINT}" if audit.near_duplicates else ""
    has_folds = config.folds > 1
    for _, splits in audit.splits.items():
        if missing := sorted(set(classes) - set(labels[splits == "train"])):
            return (
                f"No training image for: {format_examples(missing)}. Add images that are neither "
                "duplicates of a test image nor in its group, or remove the class"
                f"{', or lower preprocess.folds' * has_folds}.{hint} "
                "If the test classes are meant to be unseen, set preprocess.split_by to identity. "
                f"{RESAMPLE_HINT}"
            )
        if (splits == "test").sum() < 2:
            remedy = "lower preprocess.folds" if has_folds else "raise preprocess.test"
            return (
                f"Too few images or groups for a test split{' in each fold' * has_folds}. "
                f"Add images, or {remedy}.{hint} {RESAMPLE_HINT}"
            )
    if audit.images["split_group"][(audit.splits == "test").any(axis=1)].nunique() < 2:
        return (
            "All test images are in one group, but a confidence interval needs two or more. "
            "Add groups to the test split, use smaller groups, or set preprocess.folds."
        )
    return None


def find_identity_split_error(audit: Audit, config: Preprocess) -> str | None:
    labels, splits = audit.files["label"].reindex(audit.splits.index), audit.splits[0]
    split_counts = splits[splits != ""].groupby(labels).nunique()
    if leaked := split_counts.index[split_counts > 1].tolist():
        return (
            f"The predefined splits share the identities {format_examples(leaked)}, but "
            "preprocess.split_by is identity. Put each identity in one split, or let cnnlab "
            "create the splits."
        )
    if split_counts.empty:
        return (
            "No identity has two distinct images, which an episode requires. Add images. "
            f"{EXACT_MODE_HINT}"
        )
    for split in "train", "validation", "test":
        if labels[splits == split].nunique() < 2:
            return (
                f"The {split} split has fewer than two identities. The dataset needs at least six, "
                "with two or more images each, in three or more sets that no group or duplicate "
                "links. Add identities, change preprocess.test or preprocess.validation, or remove "
                "a group that links most identities."
            )
    return None


class SplitChecks(NamedTuple):
    find_error: Callable[[Audit, Preprocess], str | None]
    describe_splits: Callable[[Audit, pd.DataFrame, Preprocess], Iterator[str]]


SPLIT_CHECKS = {  # by preprocess.split_by
    "image": SplitChecks(find_class_split_error, describe_class_splits),
    "identity": SplitChecks(find_identity_split_error, describe_identity_splits),
}
