import pytest

from support.layouts import iterate_samples


@pytest.mark.parametrize(
    ("template", "names", "line"),
    [
        ("meta/{}.txt", ("train", "test"), "{label}/{index}"),
        ("meta/{}_list", ("train", "test"), "{label}/{index}"),
        ("{}Images.txt", ("Train", "Test"), "{label}/{index}.png"),
        ("lists/{}_list.txt", ("trainval", "testing"), "./images/{label}/{index}.png {code}"),
        ("{}list01.lst", ("train", "eval"), "C:\\data\\images\\{label}\\{index}.png"),
        ("splits/{}.csv", ("training", "holdout"), "{index},{label}"),
    ],
)
def test_lists_define_the_splits(layout, template, names, line):
    for index, label, split in iterate_samples("apple pie", "pie"):
        layout.add_image(f"images/{label}/{index}.png", label, split)
        text = line.format(label=label, index=index, code=len(label))
        layout.add_line(template.format(names[split == "test"]), text)
    layout.add_image("images/pie/unlisted.png")
    layout.write_text("meta/labels.txt", "Apple pie\nPie\n")
    assert layout.read_images() == layout.expected


@pytest.fixture
def samples(layout):
    """(path, split) for images in class directories, which are expected in that split."""
    for index, label, split in iterate_samples("cat", "dog"):
        layout.add_image(f"{label}/a{index}.png", label, split)
    return [(path, split) for path, (_, split) in layout.expected.items()]


def expect_splits(layout, replacements):
    return {
        path: (label, replacements.get(split, split))
        for path, (label, split) in layout.expected.items()
    }


def test_test_list_alone_leaves_the_other_images_for_training(layout, samples):
    layout.write_json("split.json", {"test": [path for path, split in samples if split == "test"]})
    assert layout.read_images() == expect_splits(layout, {"train": ""})


def test_image_in_two_lists_stays_in_the_held_out_split(layout, samples):
    for path, split in samples:
        layout.add_line("trainval.txt", path)
        layout.add_line("val.txt" if split == "test" else "train.txt", path)
    assert layout.read_images() == expect_splits(layout, {"test": "validation"})


@pytest.mark.parametrize(
    ("column", "train", "test"),
    [("Usage", "Training", "PublicTest"), ("is_train", "1", "0"), ("is_test", "False", "True")],
)
def test_column_defines_the_splits(layout, samples, column, train, test):
    for path, split in samples:
        layout.add_line("info.csv", f"{path},{test if split == 'test' else train}", f"img,{column}")
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize(("name", "header"), [("info.csv", "img,partition"), ("splits.txt", None)])
def test_split_codes_are_refused_with_a_working_remedy(layout, samples, name, header):
    for path, split in samples:
        layout.add_line(name, f"{path},{2 * (split == 'test')}", header)
    layout.apply_remedy("the split is '0'", "0 is train, 2 is test")
    assert layout.read_images() == layout.expected


def test_alternative_lists_are_refused_with_a_working_remedy(layout, samples):
    for index, (path, split) in enumerate(samples):
        layout.add_line(f"folds/{split}1.txt", path)
        layout.add_line(f"folds/{'test' if index < 4 else 'train'}2.txt", path)
    layout.apply_remedy("several definitions of the splits", "test1.txt")
    assert layout.read_images() == layout.expected


def test_list_with_an_unknown_name_is_refused_with_a_working_remedy(layout, samples):
    for path, split in samples:
        layout.add_line("query.txt" if split == "test" else "train.txt", path)
    layout.apply_remedy(r"query\.txt lists 4 of the 12 images", "test split")
    assert layout.read_images() == layout.expected


def test_unreadable_lists_are_refused_with_a_working_remedy(layout, samples):
    for name in "train_list.mat", "test_list.mat":
        layout.write_text(name, "MATLAB")
    layout.apply_remedy(r"test_list\.mat, train_list\.mat may define the splits", "new splits")
    assert layout.read_images() == expect_splits(layout, {"train": "", "test": ""})


def test_model_outputs_and_complete_listings_are_not_splits(layout, samples):
    for path, split in samples:
        layout.add_line("files.txt", path)
        if split == "test":
            layout.add_line("test_predictions.csv", f"{path},0.{len(path)}", "img,probability")
    assert layout.read_images() == expect_splits(layout, {"train": "", "test": ""})


def test_numbered_images_take_their_split_flags(layout, samples):
    for number, (path, split) in enumerate(samples, 1):
        layout.add_line("images.txt", f"{number} {path}")
        layout.add_line("train_test_split.txt", f"{number} {int(split == 'train')}")
    assert layout.read_images() == layout.expected


def test_misspelled_split_does_not_hide_its_column(layout, samples):
    for path, split in samples:
        layout.add_line("info.csv", f"{path},{split}", "img,usage")
    layout.add_line("info.csv", f"{samples[0][0]},trian")
    layout.list_remedies("row 14: the split is 'trian'")
