import itertools
import os
import shutil
from contextlib import ExitStack
from ctypes import c_int
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from emphysema_node.analysis.cores import share_cores
from emphysema_node.phantom.images import ct_images, save_images
from tests.kit.chests import tiny
from tests.kit.servers import Archive, Node, Orthanc, Postgres

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws on the constants of whichever of our modules are loaded, so that examples would differ by run.
providers._get_local_constants = lambda: providers._local_constants

for name in [name for name in os.environ if name.startswith("EMPHYSEMA_")]:
    del os.environ[name]

# The test processes share the cores, as a node's workers do. Nodes and commands that they start use threads as usual.
share_cores(c_int(int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))))


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that it does not run on alone at the end."""
    items.sort(key=lambda item: item.path.name != "test_containers.py")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def postgres():
    server = Postgres().start()
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The keys of the settings' [node] section that choose a database."""
    return {} if request.param == "sqlite" else {"database_url": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def new_archive(cleanup):
    def make(*arguments, **options):
        archive = Archive(*arguments, **options)
        cleanup.callback(archive.stop)
        return archive

    return make


@pytest.fixture
def archive(new_archive):
    return new_archive().start()


@pytest.fixture
def new_node(cleanup, tmp_path):
    numbers = itertools.count()

    def make(*peers, warm=False, node=(), **options):
        """Warming up is a large part of a short test, so only those that depend on it ask for it."""
        node = Node(tmp_path / f"node{next(numbers)}", list(peers), node={"warm_up": warm, **dict(node)}, **options)
        cleanup.callback(node.kill)
        return node

    return make


@pytest.fixture
def orthanc(cleanup, tmp_path):
    server = Orthanc(tmp_path / "orthanc")
    cleanup.callback(server.stop)
    return server


@dataclass
class Scan:
    uid: str
    paths: list


@pytest.fixture
def new_scan(tmp_path):
    """Files of a phantom series, foot to head. Each is in a study of its own unless one is named."""
    numbers = itertools.count(1)

    def make(volume=None, *, study=None, rewrite=lambda images: images):
        number = next(numbers)
        images = rewrite(ct_images(volume or tiny().volume, study=study or f"study {number}", series=number))
        return Scan(images[0].SeriesInstanceUID, save_images(images, tmp_path / f"scan{number}"))

    return make
