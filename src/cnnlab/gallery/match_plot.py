"""Load the images for the plot of `cnnlab gallery identify --picture`."""

from pathlib import Path

from cnnlab.gallery.gallery import Gallery
from cnnlab.gallery.identification import Identification
from cnnlab.gallery.store import Match
from cnnlab.plots.gallery import MatchCell, QueryRow, draw_matches
from cnnlab.preprocess.decode import decode_image
from cnnlab.use.prepare import prepare

MAX_PLOTTED_QUERIES = 12
MAX_PLOTTED_MATCHES = 7


def write_match_plot(
    path: Path, gallery: Gallery, identifications: list[Identification], threshold: float
) -> None:
    readable_queries = [query for query in identifications if not query.problem]
    rows = [
        QueryRow(
            Path(query.path).name,
            query.label,
            prepare(Path(query.path).read_bytes(), gallery.embedder.model.inputs),
            [load_match_cell(gallery, match) for match in query.matches[:MAX_PLOTTED_MATCHES]],
        )
        for query in readable_queries[:MAX_PLOTTED_QUERIES]
    ]
    draw_matches(path, rows, threshold)


def load_match_cell(gallery: Gallery, match: Match) -> MatchCell:
    thumbnail = gallery.store.read_thumbnail(match.slot)  # None if removed since the search
    image = decode_image(thumbnail, 1).pixels if thumbnail else None
    return MatchCell(match.name, match.score, image)
