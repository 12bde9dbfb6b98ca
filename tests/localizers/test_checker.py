import numpy as np
import pytest

import activeloc
from tests.support import FirstPose


def answering(answer):
    return type("Answering", (FirstPose,), {"localize": lambda self, frame, rng: answer()})


@pytest.mark.parametrize("spec", [FirstPose, FirstPose(), "tests.support:FirstPose"])
def test_a_plain_class_passes(spec):
    activeloc.check_localizer(spec)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (answering(lambda: np.eye(4)), "Estimate or None"),
        (answering(lambda: activeloc.Estimate(np.full((4, 4), np.nan))), "bad pose"),
        (answering(lambda: activeloc.Estimate(np.eye(4), 7.0)), "confidence"),
        (
            answering(
                lambda: activeloc.Estimate(activeloc.level_pose(*np.random.default_rng().random(4)))
            ),
            "repeatable",
        ),
        (answering(lambda: 1 / 0), "ZeroDivisionError"),
        (object, "no method fit"),
        ("forrest", "Did you mean 'forest'"),
        ("no.such:Class", "Cannot import"),
    ],
)
def test_breaches_are_named(spec, message):
    with pytest.raises(activeloc.ActiveLocError, match=message):
        activeloc.check_localizer(spec)


def test_names_come_from_entry_points(tmp_path, monkeypatch):
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[activeloc.localizers]\nfirst = tests.support:FirstPose\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert isinstance(activeloc.make_localizer("first"), FirstPose)
