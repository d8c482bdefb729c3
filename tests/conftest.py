import itertools
import logging
import os

# gRPC reads these when it loads.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
os.environ["GRPC_VERBOSITY"] = "ERROR"
os.environ["no_grpc_proxy"] = "127.0.0.1"  # noqa: SIM112  gRPC reads it in lower case.

import pytest

pytest.register_assert_rewrite("support.common", "support.limits", "support.parquet_tools")

from support import shop, stores  # noqa: E402
from support.common import bucket_with, lasting_server  # noqa: E402
from support.file_faults import FileFaults  # noqa: E402
from support.paths import MTABLE, REAL_DATA, tool  # noqa: E402
from support.proxy import Proxy  # noqa: E402
from support.remote import Remote  # noqa: E402
from support.server import Server  # noqa: E402
from support.snapshots import at  # noqa: E402

stores.isolate_environment()
logging.getLogger("pymilvus").setLevel(logging.CRITICAL)
_numbers = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["MTABLE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for the tests that need none of their own."""
    with lasting_server(tmp_path_factory, "--allow", REAL_DATA) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client()


@pytest.fixture
def name():
    """A collection name that no other test has."""
    return f"c{next(_numbers)}"


@pytest.fixture(params=[False, True], ids=["real key", "virtual key"])
def virtual(request):
    return request.param


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def serve(tmp_path, data_dir):
    """Starts servers on the test's own data directory."""
    started = []

    def start(*arguments, **options):
        started.append(
            Server(MTABLE, "--allow", tmp_path, "--data-dir", data_dir, *arguments, **options)
        )
        return started[-1]

    yield start
    for running in started:
        running.__exit__()


@pytest.fixture
def faults(tmp_path, data_dir, serve):
    """For a server started with `env=faults.env`."""
    driver = FileFaults(tool("file_faults.so"), tmp_path, data_dir, tmp_path)
    yield driver
    driver.open_gate()  # Before `serve` waits for its servers to end.


def store_program(name):
    program = stores.find_program(name)
    if not program and os.environ.get("MTABLE_REQUIRE_STORES"):
        pytest.fail(f"{name} is not installed")
    return program or pytest.skip(f"{name} is absent; scripts/install-stores installs it")


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with stores.Minio(store_program("minio"), tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture(scope="session")
def azurite():
    with stores.Azurite(store_program("azurite-blob")) as running:
        yield running


@pytest.fixture
def proxy(minio):
    with Proxy(minio.port) as running:
        yield running


@pytest.fixture
def small(tmp_path):
    """A collection and its snapshot, with the keys 0 to 19 but for 3 and 12."""
    bucket = bucket_with(tmp_path / "bucket", range(10), range(10, 20))
    bucket.add_deletes(bucket.segments[0], [(3, at(1))])
    bucket.add_l0([(12, at(1))])
    return bucket, bucket.snapshot()


@pytest.fixture
def remote(minio, proxy, small, tmp_path):
    return Remote(minio, proxy, tmp_path / "cache", *small)


@pytest.fixture(scope="session")
def shops(tmp_path_factory):
    return {
        name: shop.Shop(tmp_path_factory.mktemp(name), name == "copies")
        for name in ("copies", "unique")
    }


@pytest.fixture(scope="session", params=[2**30, 100_000], ids=["in memory", "from the source"])
def shop_client(request, shops, tmp_path_factory):
    """Has a collection for each of the shops."""
    with lasting_server(tmp_path_factory, "--memory", request.param) as running:
        client = running.client()
        for name, made in shops.items():
            shop.open_shop(client, name, made)
        yield client


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold a time, as gzip's do, and every worker must give a test the same name."""
    return argname if isinstance(val, bytes) else None
