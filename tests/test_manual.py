"""The examples in the README and the docs run as they are written, among files of their names."""

import json
import os
import re
import shlex
import signal
import subprocess

import pyarrow as pa
import pymilvus
import pytest

from support.common import FIELDS, INT_KEY, TAG, bucket_with, count, output, rows
from support.encodings import Field
from support.iceberg import Table
from support.lakes import write
from support.manual import PAGES, TITLE, YEAR, examples, library_of, vector
from support.paths import BUILD, ROOT
from support.server import create_index, index_and_load, open_collection, refresh, wait_for
from support.snapshots import Bucket, at
from support.stores import KEY_ID, REGION, SECRET

# These install or build. CI runs them as `make test-packages` and as its own steps, but for Docker
# and systemd.
NOT_RUN = (
    "make ",
    "sudo ",
    "pip ",
    "python3 ",
    "scripts/",
    "docker ",
    "cc ",
    "./nearest",
    "openssl ",
    "echo ",
)
COMMANDS = [
    line
    for example in examples("sh")
    for line in example.text.replace("\\\n", " ").splitlines()
    if line and not line.startswith(NOT_RUN)
]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "build").symlink_to(BUILD)
    (home / "examples").symlink_to(ROOT / "examples")
    bucket, columns = library_of(home / "backups" / "milvus")
    for number, day in enumerate(["snapshot", "monday", "tuesday"]):
        (home / f"{day}.json").symlink_to(bucket.snapshot(created=at(10**6 + number)))
    (home / "queries.jsonl").write_text("[1, 2, 3, 4]\n")
    write(home / "embeddings" / "0.parquet", columns | {"vector": pa.array([[0.5, 1.0]] * 50)})
    table = Table(home / "warehouse" / "docs", {"id": "long"})
    for key in range(9):
        table.commit(table.data({"id": [key]}))
    return home


@pytest.fixture(scope="module")
def stand_ins(home, minio):
    """What the examples name, and what is there in its place."""
    bucket = minio.upload(home / "backups")
    key = (home / "snapshot.json").resolve().relative_to(home / "backups")
    return {
        r"s3://\S*/4712.json": f"s3://{bucket}/{key}",
        "s3://backups": f"s3://{bucket}",
        " /backups": " backups",
        " /tmp/": " ",
        "http://localhost:9000": minio.url,
        "4786266686210019019": str(2**62 + 1),
    }


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command(home, stand_ins, minio, line):
    for name, stand_in in stand_ins.items():
        line = re.sub(name, stand_in, line)
    env = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}", "MTABLE_LISTEN": "127.0.0.1:0"}
    env |= {"AWS_ENDPOINT_URL": minio.url, "AWS_REGION": REGION}
    env |= {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
    words, told = ["env", *shlex.split(line, comments=True)], ""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, cwd=home, env=env, text=True, **pipes) as process:
        for message in process.stdout:
            told += message
            if "listening on" in message:
                process.send_signal(signal.SIGTERM)
    assert process.returncode == 0 and told and "warning:" not in told, told


def test_the_synopsis_has_only_options_that_exist():
    (synopsis,) = examples("", "commands.md")
    for usage in synopsis.text.split("mtable ")[1:]:
        described = output(usage.split()[0], "--help")
        assert all(f"{option} " in described for option in re.findall(r"--[\w-]+", usage)), usage


def test_the_filters(tmp_path):
    more = [
        Field(104, "meta", "JSON"),
        Field(105, "labels", "Array", element="Int64", params={"max_capacity": 4}),
        Field(106, "created", "Timestamptz"),
    ]
    bucket = Bucket(tmp_path, [INT_KEY, YEAR, TITLE, TAG, *more])
    columns = {"id": [1, 2], "year": [2020, 2019], "title": ["x", "vector"], "tag": ["a", "a"]}
    columns |= {"meta": [{"score": 1}, {"score": 1}], "labels": [[1], [7]]}
    bucket.add_segment(columns | {"created": [1_735_000_000 * 10**6, 0]})
    source = bucket.snapshot()
    for expression in examples("", "filters.md")[0].text.splitlines():
        assert output("count", source, "--filter", expression) == "1\n", expression


def run_python(example, **names):
    """Gives the example's names, and the value of its last line if that is a call."""
    *lines, last = example.text.splitlines()
    names = vars(pymilvus) | names
    if not re.match(r"[\w.]+\(", last):
        exec(example.text, names)
        return names, None
    exec("\n".join(lines), names)
    return names, eval(last, names)


def test_declaring_a_collection(serve, tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, vector(101, "embedding", 384)])
    bucket.add_segment({"id": [7], "embedding": [[1] * 384]})
    example = examples("python", "README.md")[-1]
    example = example._replace(
        text=example.text.replace("/backups/.../7.json", str(bucket.snapshot()))
    )
    client = serve("--allow", tmp_path).client()
    wait_for(client, run_python(example, client=client)[0]["job_id"])
    index_and_load(client, "docs")
    assert count(client, "docs") == 1


def test_declaring_a_function(serve, tmp_path):
    bucket = Bucket(tmp_path, [INT_KEY, Field(101, "text", "VarChar", params={"max_length": 2000})])
    bucket.add_segment({"id": [1, 2], "text": ["on time", "my parcel is late"]})
    client = serve("--allow", tmp_path).client()
    source = {
        "external_source": str(bucket.snapshot()),
        "external_spec": '{"format":"milvus-table"}',
    }

    def the_rest(schema):
        client.create_collection("docs", schema=schema)
        refresh(client, "docs")
        create_index(client, "docs", "terms", metric="BM25")
        client.load_collection("docs")

    (example,) = examples("python", "functions.md")
    example = example._replace(text=example.text.replace("\n...\n", "\nthe_rest(schema)\n"))
    _, hits = run_python(
        example, client=client, schema=client.create_schema(**source), the_rest=the_rest
    )
    assert [hit.id & 0xFFFFFFFF for hit in hits[0]] == [1]


def test_a_hybrid_search_and_an_aggregate(serve, tmp_path):
    shop, total = Field(104, "shop", "Int64"), Field(105, "total", "Double")
    bucket = Bucket(
        tmp_path, [INT_KEY, YEAR, vector(102, "image"), vector(103, "text"), shop, total]
    )
    vectors = rows(range(3))["vec"]
    columns = {"id": [0, 1, 2], "year": [2025, 2025, 2019], "shop": [1, 1, 1], "total": [1, 2, 9]}
    bucket.add_segment(columns | {"image": vectors, "text": vectors})
    source = bucket.snapshot()
    client = serve(f"docs={source}", f"orders={source}").client()
    queries = {"image_vectors": vectors[1:2], "text_vectors": vectors[1:2]}
    assert run_python(*examples("python", "ranking.md"), client=client, **queries)[1][0][0].id == 1
    _, groups = run_python(*examples("python", "reading.md"), client=client)
    assert list(groups) == [{"shop": 1, "count(*)": 2, "avg(total)": 1.5}]


def test_the_rest_call_gives_what_is_shown(serve, tmp_path):
    server = serve("--allow", tmp_path)
    open_collection(server.client(), "docs", bucket_with(tmp_path, range(4)).snapshot(), FIELDS)
    (example,) = examples("console", "rest.md")
    *call, shown = (
        example.text.removeprefix("$ ").replace("127.0.0.1:19530", server.address).splitlines()
    )
    assert json.loads(subprocess.check_output("\n".join(call), shell=True)) == json.loads(shown)


@pytest.mark.parametrize("page", ["README.md", "python.md"])
def test_the_package(page):
    from support.package import script_output

    blocks = [example.text for example in examples("python", page) if "pymtable" in example.text]
    code = f"import os\nos.chdir({str(ROOT)!r})\n{''.join(blocks)}print(len(pages))"
    assert script_output(code) == output("count", ROOT / "examples/sample/snapshot.json")


def test_links_and_named_files_lead_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists() and (not anchor or anchor in anchors(path)), (page, target, anchor)
    for name in re.findall(r"`([\w/]+\.c)`", (ROOT / "docs/architecture.md").read_text()):
        assert (ROOT / "src" / name).exists(), name
