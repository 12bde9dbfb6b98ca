"""Starts or joins Ray without letting it reach beyond the machine or the cluster."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from activeloc.core.errors import ActiveLocError
from activeloc.core.extras import import_extra


@contextlib.contextmanager
def ray_session(address: str | None) -> Iterator[Any]:
    """The `ray` module, joined to `address`, or to a cluster of this machine on loopback."""
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name: use loopback.
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = import_extra("ray", "rllib")
    if ray.is_initialized():
        yield ray
        return
    try:
        if address is None:
            with _without_dashboard_process():
                ray.init(
                    "local",
                    include_dashboard=False,
                    logging_level="ERROR",
                    _node_ip_address="127.0.0.1",
                )
        else:
            ray.init(address, logging_level="ERROR")
    except (ConnectionError, ValueError) as error:
        raise ActiveLocError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _without_dashboard_process() -> Iterator[None]:
    """That process asks cloud metadata addresses where it is, even with usage reports off."""
    from unittest import mock

    with mock.patch("ray._private.node.Node.start_api_server"):
        yield
