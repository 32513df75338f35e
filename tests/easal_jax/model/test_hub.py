import socket
import time
from unittest import mock

import huggingface_hub
import pytest
from huggingface_hub.errors import HfHubHTTPError

from _affect_jax.errors import InputError
from easal_jax.model.hub import HubFile, find_weights

SOURCE = HubFile("toy", "nobody/toy", "0" * 40, 1, "EASAL_JAX_TOY")


@pytest.fixture(autouse=True)
def no_cache_or_network(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr(socket, "getaddrinfo", mock.Mock(side_effect=socket.gaierror("no network")))


def test_without_a_network_it_fails_without_waiting(monkeypatch):
    monkeypatch.setattr(time, "sleep", sleep := mock.Mock())
    with pytest.raises(InputError, match=r"ConnectError.*--weights=FILE"):
        find_weights(SOURCE)
    sleep.assert_not_called()


def test_a_busy_hub_is_left_to_the_downloads_retries(monkeypatch, tmp_path):
    busy = HfHubHTTPError("429", response=mock.MagicMock())
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", mock.Mock(side_effect=busy))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: tmp_path / "weights")
    assert find_weights(SOURCE) == tmp_path / "weights"
