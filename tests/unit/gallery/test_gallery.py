"""The gallery's Python API."""

import shutil

import pytest

from cnnlab.core.errors import UserError
from cnnlab.gallery.gallery import Gallery
from support.inference import IDENTITY_NAMES, encode_photo, encode_query, save_untrained_model
from support.photos import BACKBONE, write_file


def identify_labels(gallery, *photos):
    return gallery.identify(photos)["label"].tolist()


def test_identify_accepts_enrolled_identities_and_rejects_impostors(staff_gallery):
    queries = map(encode_query, range(len(IDENTITY_NAMES)))
    assert identify_labels(staff_gallery, *queries) == IDENTITY_NAMES
    impostors = staff_gallery.identify([encode_query(seed) for seed in range(1000, 1200)])
    assert (impostors["label"] != "unknown").mean() <= 0.02
    assert (impostors["score_1"] >= impostors["score_2"]).all()
    assert (impostors["match_3"] != "").all()


def test_enrolling_a_validation_photo_under_another_name_replaces_it(
    staff_gallery, working_directory
):
    file = write_file(working_directory / "others/impostor.png", encode_photo(900))
    staff_gallery.calibrate("others")
    assert staff_gallery.add("Ann", file)["problem"].tolist() == [""]
    assert "impostor" not in staff_gallery.identities()["name"].tolist()
    staff_gallery.add("Bob", encode_photo(901))
    assert identify_labels(staff_gallery, file, encode_photo(901)) == ["Ann", "Bob"]


def test_moved_gallery_adds_and_removes_without_the_original_model_file(
    staff_gallery, working_directory
):
    (working_directory / "model.safetensors").unlink()
    gallery = Gallery(shutil.move("gallery", "moved #1?"))
    gallery.add("Zoe\u0308", [encode_photo(500), encode_photo(501)])  # NFD, as on macOS
    assert gallery.identities().set_index("name")["photos"]["Zoë"] == 3
    assert identify_labels(gallery, encode_query(500), encode_query(2)) == ["Zoë", "Zoë"]
    with pytest.raises(UserError, match=r"has no identity 'Zoe'\. Did you mean 'Zoë'"):
        gallery.remove("007", "Zoe")
    gallery.remove("Zoë")
    assert identify_labels(gallery, encode_query(500), encode_query(1)) == ["unknown", "007"]


def test_gallery_rejects_a_different_model(staff_gallery, working_directory):
    other_model = save_untrained_model(working_directory / "other.safetensors", seed=1)
    with pytest.raises(UserError, match="created with another model"):
        Gallery(model=other_model)
    shutil.copy(other_model, "gallery/model.safetensors")
    with pytest.raises(UserError, match="is not the gallery's model"):
        Gallery().add("new", encode_query(700))


def test_calibration_sets_the_threshold_of_a_small_gallery(staff_gallery, working_directory):
    gallery = Gallery("small", "model.safetensors")
    gallery.add("Ann", encode_photo(900))
    assert identify_labels(gallery, encode_query(900), encode_photo(900)) == ["unknown", "Ann"]
    gallery.calibrate("staff")
    identifications = gallery.identify([encode_query(900), encode_query(1)])
    assert identifications["label"].tolist() == ["Ann", "unknown"]
    assert set(identifications["match_2"]) == {""}
    assert gallery.threshold() < staff_gallery.threshold() < staff_gallery.threshold(0.001)

    write_file(working_directory / "conflicts/Ann.png", encode_photo(901))
    assert gallery.calibrate("conflicts")["problem"].tolist() == ["a stored identity has this name"]
    gallery.add("007", "staff/007.png")
    assert identify_labels(gallery, encode_query(1)) == ["007"]


def test_training_identities_are_excluded_from_validation(staff_gallery, working_directory):
    model_file = working_directory / "trained.safetensors"
    gallery = Gallery("trained", save_untrained_model(model_file, classes=IDENTITY_NAMES[:60]))
    gallery.add_folder("staff")
    assert len(gallery.store.get_impostor_scores()) == len(IDENTITY_NAMES) - 60
    with pytest.raises(UserError, match="which the model was trained on"):
        gallery.calibrate("staff")


def test_pretrained_backbone_works_without_training(cached_backbone, working_directory):
    Gallery(model=f"timm/{BACKBONE}").add("Ann", encode_photo(1))
    Gallery(model=f"timm/{BACKBONE}").add("Bob", encode_photo(2))
    shutil.rmtree(working_directory / "hub")
    identifications = Gallery().identify([encode_query(2), encode_query(1)])
    assert identifications["match_1"].tolist() == ["Bob", "Ann"]
