import pytest

from support.layouts import iterate_samples


@pytest.mark.parametrize(
    "names",
    [
        [f"{{}}_jpg.rf.{digit * 32}" for digit in "0af"],
        ["{}", "{}_aug1", "{}-flipped_rot90"],
        ["{}", "aug_0_{}"],
    ],
)
def test_augmented_copies_share_a_group_within_their_class(layout, names):
    expected = []
    for index, label, _ in iterate_samples("whole", "broken", count=3):
        paths = sorted(f"{label}/{name.format(f'bean{index // 2}')}.png" for name in names)
        expected.append(paths)
        for path in paths:
            layout.add_image(path)
    assert layout.read_groups() == sorted(expected)


def test_class_named_like_a_transform_has_no_groups(layout):
    for index, label, _ in iterate_samples("black_rot", "healthy"):
        layout.add_image(f"{label}/{label}_{index}.png")
    assert layout.read_groups() == []


@pytest.mark.parametrize(
    ("column", "group_count"), [("lesion_id", 6), ("Mole ID", 6), ("camera_id", 0), ("age", 0)]
)
def test_identifier_column_defines_the_groups(layout, column, group_count):
    for index, label, _ in iterate_samples("nv", "mel"):
        layout.add_image(f"part{index // 6}/a{index}.png", label)
        layout.add_line("metadata.csv", f"{index % 6},a{index},{label}", f"{column},image_id,dx")
    assert layout.read_images() == layout.expected
    assert len(layout.read_groups()) == group_count
    layout.write_text("source.yaml", "columns: {group: null}")
    assert layout.read_groups() == []
