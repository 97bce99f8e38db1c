"""Tables whose columns are not named path and label."""

import json

import pytest

from support.layouts import iterate_samples

PETS = "cat", "dog", "owl"


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("train.csv", "id_code,diagnosis", "a{index},{label}"),
        ("trainLabels.csv", "Image;Level", "a{index};{label}"),
        ("Train_GroundTruth.tsv", "Export of 2021\n\nkind\tpicture", "{label}\ta{index}.png"),
        ("train.csv", ",img,sex,Target", "{index},a{index}.png,{parity},{label}"),
        ("train.csv", "name,class_id,class_name", "a{index},{code},{label}"),
        ("train.csv", "id,width,breed,weight", "a{index},{parity}00,{label},{parity}.5"),
        ("train.txt", None, "train_images/a{index}.png {label}"),
        ("train.lst", "# index path class", "{index}\ta{index}.png\t{label}"),
        ("train.jsonl", None, '{{"img": "a{index}.png", "meta": {{"kind": "{label}"}}}}'),
        ("train.csv", "filename,class,xmin", "a{index},{label},1\na{index},{label},2"),
    ],
)
def test_competition_table_labels_only_its_images(layout, name, header, row):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"train_images/a{index}.png", label, "train")
        line = row.format(index=index, label=label, parity=index % 2, code=PETS.index(label))
        layout.add_line(name, line, header)
        for test_name in f"b{index}", f"c{index}":
            layout.add_image(f"test_images/{test_name}.png")
            layout.add_line("test.csv", f"{test_name},{index % 2}", "id,sex")
            layout.add_line("sample_submission.csv", f"{test_name},cat", "id,label")
    assert layout.read_images() == layout.expected


def test_numbers_resolve_in_the_split_of_their_table(layout):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"train/{index:04}.png", label, "train")
        layout.add_image(f"test/{index:04}.png")
        layout.add_line("train.csv", f"{index},{label}", "asset,species")
    assert layout.read_images() == layout.expected


def test_labels_and_paths_may_contain_spaces(layout):
    for index, label, split in iterate_samples("pug", "border collie"):
        layout.add_image(f"images/{index}a.png", label, split)
        layout.add_line(f"{split}.txt", f"{index}a {label}")
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize(
    ("header", "true", "false"),
    [("filename, cat, dog, owl, Unlabeled", "1", "0"), ("image;cat;dog;owl;UNK", "1.0", "0.0")],
)
def test_one_hot_columns_are_the_classes(layout, header, true, false):
    for index, label, split in iterate_samples(*PETS):
        layout.add_image(f"{split}/a{index}.png", label, split)
        cells = [f"a{index}.png", *(true if pet == label else false for pet in PETS), false]
        delimiter = ";" if ";" in header else ", "
        layout.add_line(f"{split}/_classes.csv", delimiter.join(cells), header)
    assert layout.read_images() == layout.expected


JSON_FORMS = {
    "records": lambda rows: [{"file": p, "animal": label, "usage": s} for p, label, s in rows],
    "mapping": lambda rows: {path: {"y": label, "phase": split} for path, label, split in rows},
    "nested": lambda rows: {
        split: {path: label for path, label, other in rows if other == split}
        for split in ("train", "test")
    },
    "tuples": lambda rows: {"version": 1, "items": [list(row) for row in rows]},
}


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_forms_give_the_same_images(layout, form):
    rows = [(f"a{index}.png", label, split) for index, label, split in iterate_samples(*PETS)]
    for row in rows:
        layout.add_image(*row)
    layout.write_json("annotations.json", JSON_FORMS[form](rows))
    assert layout.read_images() == layout.expected


def test_coco_annotations_are_joined(layout):
    categories = [{"id": PETS.index(pet), "name": pet} for pet in PETS]
    coco = {"images": [], "annotations": [], "categories": categories}
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"a{index}.png", label)
        coco["images"].append({"id": index, "file_name": f"a{index}.png"})
        coco["annotations"].append({"image_id": index, "category_id": PETS.index(label)})
    layout.write_json("_annotations.coco.json", coco)
    assert layout.read_images() == layout.expected


def test_invalid_json_matters_only_if_it_names_images(layout):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"{label}/a{index}.png", label)
    layout.write_text("settings.json", '{"theme": "dark",')
    assert layout.read_images() == layout.expected
    layout.write_text("splits.json", json.dumps({"test": list(layout.expected)})[:-1])
    layout.list_remedies(r"splits\.json is not valid JSON")


def test_validation_table_combines_with_training_directories(layout):
    for index, label, _ in iterate_samples("n01", "n02"):
        box = f"{index % 2}\t{index % 3}\t{index % 4}\t9"
        layout.add_image(f"train/{label}/images/t{index}.png", label, "train")
        layout.add_line(f"train/{label}/{label}_boxes.txt", f"t{index}.png\t{box}")
        layout.add_image(f"val/images/v{index}.png", label, "validation")
        layout.add_line("val/val_annotations.txt", f"v{index}.png\t{label}\t{box}")
        layout.add_image(f"test/images/u{index}.png")
    assert layout.read_images() == layout.expected


def test_class_indices_take_the_names_of_the_training_directories(layout):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"train/{label}/t{index}.png", label, "train")
        layout.add_line("train.txt", f"{label}/t{index}.png {PETS.index(label)}")
        layout.add_image(f"val/v{index}.png", label, "validation")
        layout.add_line("val.txt", f"v{index}.png {PETS.index(label)}")
    assert layout.read_images() == layout.expected
    (layout.root / "train.txt").unlink()
    layout.list_remedies(r"val\.txt has the labels 0, 1, 2, but .* cat, dog, owl")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("filename,species,habitat", "{number}.png,{label},{parity}"),
        ("img,target", "{label}/{number}.png,{code}"),
        ("file,width,photographer", "{label}/{number}.png,{parity}00,p{parity}"),
        ("epoch,stage", "{number},{parity}"),
    ],
)
def test_metadata_next_to_class_directories_changes_nothing(layout, header, row):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"{label}/{index // 3}.png", label)
        values = {"number": index // 3, "parity": index % 2, "code": PETS.index(label)}
        if index > 1:
            layout.add_line("metadata.csv", row.format(label=label, **values), header)
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize("is_archived", [False, True])
@pytest.mark.parametrize("directory", ["images_part_{}", "site{}"])
def test_ambiguous_column_is_refused_with_a_working_remedy(layout, directory, is_archived):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"{directory.format(index // 9)}/a{index}.png", label)
        layout.add_line("metadata.csv", f"a{index},{index % 2},{label}", "img,side,kind")
    if is_archived:
        layout.pack_archive()
    layout.apply_remedy(r"metadata\.csv names the images.*side, kind|kind, side", "cat, dog, owl")
    assert layout.read_images() == layout.expected


def test_patient_directories_are_not_taken_for_classes(layout):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"p{index % 6}/a{index}.png", label)
        layout.add_line("info.csv", f"a{index},p{index % 6},{label}", "img,patient,finding")
    layout.apply_remedy("finding.*or in the directories p0", "column finding")
    assert layout.read_images() == layout.expected
    assert len(layout.read_groups()) == 6


def test_directories_can_be_confirmed_against_a_table(layout):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"{label}/a{index}.png", label)
        layout.add_line("info.csv", f"a{index},{index % 2}", "img,target")
    layout.apply_remedy("its column target, or in the directories", "directories are the classes")
    assert layout.read_images() == layout.expected


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("path,label", ["{0},cat\n{0},dog", "{0},cat", "{0},dog"]),
        ("path,label", ["{0},cat|dog", "{0},cat", "{0},dog"]),
        ("image,labels", ["{0},cat dog", "{0},cat", "{0},dog"]),
        ("image,tags", ["{0},cat dog", "{0},cat owl"]),
        ("image,cat,dog", ["{0},1,1", "{0},1,0", "{0},0,1"]),
    ],
)
def test_multi_label_table_is_refused(layout, header, rows):
    for index in range(12):
        layout.add_image(f"a{index}.png")
        layout.add_line("labels.csv", rows[index % len(rows)].format(f"a{index}.png"), header)
    layout.list_remedies("Multi-label classification is not supported")


def test_stated_columns_override_the_usual_names(layout):
    for index, label, split in iterate_samples(*PETS):
        layout.add_image(f"a{index}.png", label, split)
        row = f"a{index},x{index % 2},{label},{int(split == 'test')},{index % 6}"
        layout.add_line("labels.csv", row, "Scan,label,Fine Label,part,visit")
    columns = "columns: {path: scan, label: fine_label, split: part, group: visit}"
    layout.write_text("source.yaml", f"{columns}\nsplits: {{0: train, 1: test}}")
    assert layout.read_images() == layout.expected
    assert len(layout.read_groups()) == 6
    layout.write_text("source.yaml", "columns: {label: coarse}")
    layout.list_remedies(r"columns\.label in source\.yaml is coarse.*labels\.csv has Scan, label")


def test_group_column_is_the_label_only_if_stated(layout):
    for index, label, _ in iterate_samples(*PETS):
        layout.add_image(f"a{index}.png", label)
        layout.add_line("info.csv", f"a{index},{label}", "img,subject")
    layout.apply_remedy("ambiguous whether the labels are in its column subject", "cat, dog, owl")
    assert layout.read_images() == layout.expected
