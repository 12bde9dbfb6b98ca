import pytest

import activeloc


@pytest.fixture(scope="session", autouse=True)
def _backbone():
    pytest.importorskip("torch")
    from activeloc.localizers.resnet import pretrained_resnet18

    try:
        pretrained_resnet18()
    except activeloc.ActiveLocError as error:
        pytest.skip(str(error))
