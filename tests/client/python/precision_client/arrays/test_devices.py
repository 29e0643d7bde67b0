"""The names of devices."""

import pytest

from precision_client import ascend_family


@pytest.mark.parametrize(
    ("names", "family"),
    [
        ("Ascend910B1 ascend910b4-1 Ascend910_9391", "Ascend910B"),
        ("Ascend310P3", "Ascend310P"),
        ("Ascend910B Ascend910A Ascend910ProA ASCEND910PROB Ascend910PremiumA", "Ascend910A"),
        ("H100", "H100"),
    ],
)
def test_ascend_family(names, family):
    assert set(map(ascend_family, names.split())) == {family}
