import pytest

from support.layouts import iterate_samples


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("{label}.{index}", ("cat", "dog")),
        ("{label}_{index}", ("Maine_Coon", "great_dane")),
        ("{label} ({index})", ("cat", "dog")),
        ("{index:03}-{label}", ("cat", "dog")),
        ("{label}_{index}", ("0", "1")),
    ],
)
@pytest.mark.parametrize("test_name", ["test1/{}.png", "Test/img_{}.png", "misc/{}.png"])
def test_labels_in_names_are_refused_with_a_working_remedy(layout, name, labels, test_name):
    for index, label, _ in iterate_samples(*labels):
        layout.add_image(f"train/{name.format(label=label, index=index)}.png", label, "train")
        layout.add_image(test_name.format(index))
    layout.apply_remedy("file names", ", ".join(labels))
    assert layout.read_images() == layout.expected


def test_prefixes_across_numbered_directories_are_refused(layout):
    for index, label, _ in iterate_samples("cat", "dog", count=10):
        layout.add_image(f"part{index // 10}/{label}.{index}.png", label)
    layout.apply_remedy("part0, part1 each have file names that start with cat, dog", "cat, dog")
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize(
    ("labels", "prefixes"), [(("part1", "part2"), ("IMG", "DSC")), (("cat", "dog"), ("web", "own"))]
)
def test_prefixes_inside_class_directories_are_not_labels(layout, labels, prefixes):
    for index, label, _ in iterate_samples(*labels, count=10):
        layout.add_image(f"{label}/{prefixes[index // 10]}_{index:04}.png", label)
    assert layout.read_images() == layout.expected


def test_names_of_known_classes_label_a_flat_test_directory(layout):
    for index, label, _ in iterate_samples("cat", "dog"):
        layout.add_image(f"train/{label}/{index}.png", label, "train")
        layout.add_image(f"test/{label.title()}_{index}.png", label, "test")
    assert layout.read_images() == layout.expected


def test_pattern_gives_labels_splits_and_groups(layout):
    for index, label, split in iterate_samples("cat", "dog"):
        layout.add_image(f"{split}-{label}-p{index % 6}-{index}.png", label, split)
    layout.add_image("cover.png")
    layout.write_text("source.yaml", r"pattern: ^(?P<split>\w+)-(?P<label>\w+)-(?P<group>\w+)")
    assert layout.read_images() == layout.expected
    assert len(layout.read_groups()) == 6
