from pkgutil import resolve_name

import pytest

from cnnlab.core.registry import TASKS
from cnnlab.metrics.registry import METRICS
from support.imports import ROOT


@pytest.mark.parametrize("name", METRICS)
def test_metric_is_implemented_and_documented(name):
    spec = METRICS[name]
    assert callable(resolve_name(spec.compute))
    if spec.interval is None:
        assert spec.difference_bounds is None
    else:
        assert callable(resolve_name(spec.interval))
    assert set(spec.tasks) <= TASKS.keys()
    assert f"`{name}`" in (ROOT / "docs/studies.md").read_text(encoding="utf-8")
