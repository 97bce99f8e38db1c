import pytest

from support.layouts import iterate_samples


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{label}/scan ({index}).png", "{label}/scan ({index})_mask_1.png"),
        ("{label}/scan{index}.png", "{label}/scan{index}-Segmentation.jpg"),
        ("{label}/{index}.png", "{label}/{index}_lesion.png"),
        ("{label}/image_{index}.png", "{label}/mask_{index}.png"),
        ("{label}/Images/{index}.png", "{label}/lung masks/{index}.png"),
        ("images/{label}/{index}.png", "GroundTruth/{label}/{index}.png"),
        ("mask_study/{label}/{index}.png", "mask_study/masks/{index}.png"),
    ],
)
def test_masks_are_excluded(layout, image, mask):
    for index, label, _ in iterate_samples("normal", "mask", "tumor"):
        layout.add_image(image.format(label=label, index=index), label)
        if label != "normal":
            layout.add_mask(mask.format(label=label, index=index))
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize("name", ["{index}", "{index}_{label}"])
@pytest.mark.parametrize("labels", [("mask", "helmet"), ("with_mask", "no_mask"), ("mask", "data")])
def test_photos_of_masks_are_a_class(layout, labels, name):
    for index, label, _ in iterate_samples(*labels):
        layout.add_image(f"{label}/{name.format(index=index // 2, label=label)}.png", label)
    assert layout.read_images() == layout.expected


def test_drawings_of_masks_are_a_class(layout):
    for index, label, _ in iterate_samples("mask", "helmet"):
        layout.add_mask(f"{label}/{index // 2}.png", label)
    assert layout.read_images() == layout.expected


def test_mask_detection_can_be_disabled(layout):
    for index in range(4):
        layout.add_image(f"photo/{index}.png", "photo")
        layout.add_mask(f"mask/{index}.png", "mask")
    layout.write_text("source.yaml", "masks: false")
    assert layout.read_images() == layout.expected
