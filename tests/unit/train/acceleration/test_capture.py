import pytest

from cnnlab.train.acceleration.capture import FALLBACK_WARNING, warn_eager_fallback


def test_pytest_configuration_turns_a_fallback_into_an_error():
    """pyproject.toml repeats the text of FALLBACK_WARNING."""
    with pytest.raises(UserWarning, match=FALLBACK_WARNING):
        warn_eager_fallback("cause")


def test_fallback_warning_has_only_the_first_line_of_its_cause():
    with pytest.warns(UserWarning, match=rf"^{FALLBACK_WARNING}.*: no compiler$"):
        warn_eager_fallback(RuntimeError("no compiler\nstack trace"))
