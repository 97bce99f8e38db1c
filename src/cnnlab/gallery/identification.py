"""The result of identifying a photo, and the table of such results."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cnnlab.gallery.store import Match

NO_MATCH = Match(name="", score=np.nan, slot=-1)


class Identification(NamedTuple):
    path: str
    label: str = ""
    matches: list[Match] = []  # by descending score
    problem: str = ""  # why the file is unreadable


def build_identification_table(
    identifications: list[Identification], match_count: int
) -> pd.DataFrame:
    columns: dict[str, list] = {
        "path": [identification.path for identification in identifications],
        "label": [identification.label for identification in identifications],
    }
    for rank in range(match_count):
        matches = [
            identification.matches[rank] if rank < len(identification.matches) else NO_MATCH
            for identification in identifications
        ]
        columns[f"match_{rank + 1}"] = [match.name for match in matches]
        columns[f"score_{rank + 1}"] = [match.score for match in matches]
    columns["problem"] = [identification.problem for identification in identifications]
    return pd.DataFrame(columns)
