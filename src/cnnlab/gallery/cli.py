"""`cnnlab gallery`. Each subcommand imports its dependencies lazily, so that --help is fast."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cnnlab.core.errors import UserError, exit_on_user_error

if TYPE_CHECKING:
    import pandas as pd

    from cnnlab.gallery.gallery import Gallery

RECOMMENDED_PROBE_COUNT = 100
gallery_option = click.option(
    "--gallery",
    "gallery_directory",
    default="gallery",
    show_default=True,
    help="The gallery's directory.",
)
model_option = click.option(
    "--model",
    help="For a new gallery: timm/NAME, artifacts/train, a model file, or a study's experiment.",
)


@click.group()
def gallery() -> None:
    """Recognize people, parts or products from one photo each, with no retraining."""


@gallery.command("add")
@click.argument("name_or_directory", metavar="NAME PHOTO... | DIR")
@click.argument("photos", nargs=-1, metavar="")
@gallery_option
@model_option
@exit_on_user_error()
def add_photos(
    name_or_directory: str, photos: tuple[str, ...], gallery_directory: str, model: str | None
) -> None:
    """Enroll photos of one identity, or a directory of identities.

    DIR contains a subdirectory per identity, or photos that are named after their identity.
    """
    from cnnlab.gallery.store import INDEX_FILE
    from cnnlab.use.sources import list_files

    if photos:
        reject_path_as_name(name_or_directory, photos)
    list_files(photos or name_or_directory)  # validate the paths before a gallery is created
    is_new = not Path(gallery_directory, INDEX_FILE).exists()
    gallery = open_for_inference(gallery_directory, model)
    if is_new:
        report_validation_identities(gallery)
    if photos:
        report_stored_photos("Stored", gallery.add(name_or_directory, photos))
    else:
        report_stored_photos("Stored", gallery.add_folder(name_or_directory))


@gallery.command("calibrate")
@click.argument("identities_directory", metavar="DIR")
@gallery_option
@model_option
@exit_on_user_error()
def calibrate_threshold(
    identities_directory: str, gallery_directory: str, model: str | None
) -> None:
    """Add a directory of validation identities, which set the threshold but never match."""
    from cnnlab.use.sources import list_files

    list_files(identities_directory)  # validate the path before a gallery is created
    gallery = open_for_inference(gallery_directory, model)
    report_stored_photos("Stored for validation:", gallery.calibrate(identities_directory))


@gallery.command("remove")
@click.argument("names", nargs=-1, required=True)
@gallery_option
@exit_on_user_error()
def remove_identities(names: tuple[str, ...], gallery_directory: str) -> None:
    """Remove identities, and erase their names, embeddings and thumbnails."""
    from cnnlab.gallery.gallery import Gallery

    Gallery(gallery_directory).remove(*names)
    click.echo(f"Removed {', '.join(names)}.")


@gallery.command("list")
@gallery_option
@exit_on_user_error()
def list_identities(gallery_directory: str) -> None:
    """Print each identity's name and photo count, as CSV."""
    from cnnlab.core.csv_io import format_csv
    from cnnlab.gallery.gallery import Gallery

    click.echo(format_csv(Gallery(gallery_directory).identities()).encode(), nl=False)


@gallery.command("identify")
@click.argument("photos", nargs=-1, required=True)
@gallery_option
@click.option(
    "--top",
    "match_count",
    type=click.IntRange(1, 1000),
    default=3,
    show_default=True,
    help="The number of matches to print per photo.",
)
@click.option(
    "--false-accepts",
    "false_accept_rate",
    default=0.01,
    show_default=True,
    help="The target false accept rate: the fraction of impostors that get a name.",
)
@click.option(
    "--threshold",
    type=click.FloatRange(-1, 1),
    help="A fixed score threshold, which overrides --false-accepts.",
)
@click.option(
    "--picture",
    "plot_path",
    type=click.Path(path_type=Path),
    help="Plot the first photos and their matches to this new .png file.",
)
@exit_on_user_error()
def identify_photos(
    photos: tuple[str, ...],
    gallery_directory: str,
    match_count: int,
    false_accept_rate: float,
    threshold: float | None,
    plot_path: Path | None,
) -> None:
    """Label each photo with an identity or `unknown`. Prints CSV, with the top matches."""
    from cnnlab.core.csv_io import format_csv
    from cnnlab.gallery.identification import build_identification_table
    from cnnlab.use.sources import raise_if_unreadable

    if plot_path and (plot_path.exists() or plot_path.suffix.lower() != ".png"):
        raise UserError(f"--picture is {plot_path}. Specify a .png file that does not exist yet.")
    gallery = open_for_inference(gallery_directory)
    if threshold is None:
        threshold = gallery.threshold(false_accept_rate)
        click.echo(format_threshold_summary(gallery, threshold, false_accept_rate), err=True)
    identifications = list(gallery.iterate_identifications(photos, match_count, threshold))
    table = build_identification_table(identifications, match_count)
    click.echo(format_csv(table).encode(), nl=False)
    if plot_path:
        from cnnlab.gallery.match_plot import write_match_plot

        write_match_plot(plot_path, gallery, identifications, threshold)
    raise_if_unreadable(sum(bool(identification.problem) for identification in identifications))


def reject_path_as_name(name: str, photos: tuple[str, ...]) -> None:
    """A shell expands `add *` to paths, which would enroll everyone under the first of them."""
    path = Path(name)
    if not name or not path.exists():
        return
    is_identity_directory = path.is_dir() and path.name == name
    photos_match_name = all(
        photo.is_relative_to(path) or photo.stem == name for photo in map(Path, photos)
    )
    if not (is_identity_directory and photos_match_name):
        raise UserError(
            f"{name} is an existing path, so it is ambiguous as a name. Pass a single DIR, or run "
            "`add NAME PHOTO...` from another directory."
        )


def open_for_inference(gallery_directory: str, model: str | None = None) -> Gallery:
    from cnnlab.gallery.gallery import Gallery
    from cnnlab.models.device import configure_process, count_cores

    configure_process(count_cores())
    return Gallery(gallery_directory, model)


def report_validation_identities(new_gallery: Gallery) -> None:
    if not new_gallery.embedder.has_validation_split:
        return
    identity_count = len(new_gallery.identities())
    message = f"Added {identity_count:,} identities from the model's validation split."
    if not identity_count:
        message += " Its dataset was not found; see `cnnlab gallery calibrate`."
    click.echo(message)


def report_stored_photos(prefix: str, results: pd.DataFrame) -> None:
    """Print a summary of the stored photos, and then raise UserError if any was skipped."""
    from cnnlab.preprocess.audit_report import format_examples, format_with_reasons

    stored, skipped = results[results["problem"] == ""], results[results["problem"] != ""]
    if names := stored["name"].unique().tolist():
        photo_count = f"{len(stored):,} photos" if len(stored) > 1 else "1 photo"
        click.echo(f"{prefix} {photo_count} of {format_examples(names)}.")
    if len(skipped):
        reasons = format_with_reasons(skipped.rename(columns={"problem": "reason"}))
        raise UserError(f"Skipped {reasons}. Fix or remove these files, and add them again.")


def format_threshold_summary(gallery: Gallery, threshold: float, false_accept_rate: float) -> str:
    probe_count = len(gallery.store.get_impostor_scores())
    summary = (
        f"Threshold {threshold:.4f}, for {100 * false_accept_rate:g}% false accepts. "
        f"Validation identities: {probe_count:,}."
    )
    if probe_count < RECOMMENDED_PROBE_COUNT:
        summary += (
            f" With fewer than {RECOMMENDED_PROBE_COUNT}, the threshold is conservative; "
            "`cnnlab gallery calibrate DIR` adds more."
        )
    return summary
