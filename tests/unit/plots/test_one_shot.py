import numpy as np

from cnnlab.plots.one_shot import draw_episode_errors


def test_episode_errors_are_plotted_even_if_there_are_none(tmp_path):
    draw_episode_errors(tmp_path / "errors.png", np.empty((0, 3, 8, 8, 1), np.uint8), [])
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")
