"""Measure the process wall time of the commands and API calls that read a user's images.

They use the workbench's small model, so that inference is a minor part of the time.
"""

import shutil

import click

from benchmarks.pipeline import clone_repository, time_command
from benchmarks.work import write_synthetic_images
from cnnlab.report.markdown import Markup, format_table

IMAGE_COUNTS = [1_000, 10_000]
CLASSIFIER = 'python -c "from cnnlab.use.classifier import Classifier; Classifier.load().{}"'
GALLERY = 'python -c "from cnnlab.gallery.gallery import Gallery; Gallery().{}"'
CALLS = {
    "`cnnlab audit`": "cnnlab audit classes",
    "`cnnlab predict`": "cnnlab predict classes",
    "`Classifier.predict`": CLASSIFIER.format("predict('classes')"),
    "`cnnlab gallery add`": "cnnlab gallery add identities --model artifacts/train",
    "`cnnlab gallery identify`": "cnnlab gallery identify classes",
    "`Gallery.identify`": GALLERY.format("identify('classes')"),
    "`cnnlab gallery identify`, one photo": "cnnlab gallery identify classes/0/0.jpg",
    "`Gallery.identify`, one photo": GALLERY.format("identify('classes/0/0.jpg')"),
    "`Gallery.add`, one photo": GALLERY.format("add('new', 'artifacts/augment.png')"),
    "`cnnlab gallery remove`, one identity": "cnnlab gallery remove new",
    "`cnnlab gallery list`": "cnnlab gallery list",
}


def time_calls(clone, image_count):
    write_synthetic_images(clone / "classes", image_count)
    write_synthetic_images(clone / "identities", image_count, class_count=image_count)
    durations = [f"{time_command(command, clone):.1f}" for command in CALLS.values()]
    for name in "classes", "identities", "gallery":
        shutil.rmtree(clone / name)
    return durations


@click.command(help=__doc__)
def main():
    with clone_repository() as clone:
        time_command("dvc repro train", clone)
        columns = [time_calls(clone, image_count) for image_count in IMAGE_COUNTS]
    header = ["Call", *(f"{image_count:,} images, s" for image_count in IMAGE_COUNTS)]
    click.echo(format_table(header, zip(map(Markup, CALLS), *columns, strict=True)))


if __name__ == "__main__":
    main()
