"""Seeded random filters against plain Python, and mangled input that must not crash."""

import json
import random

import pytest

from support.filter_oracle import Generator
from support.filter_tool import PARAMETER_ERROR, check_cases, field, run_filters


@pytest.mark.parametrize(
    ("seed", "rows", "filters"), [(1, 203, 1200), (2, 128, 1200), (3, 4200, 40)]
)
def test_filters_agree_with_python(seed, rows, filters):
    generator = Generator(seed, rows)
    cases = []
    for number in range(filters):
        text, meaning = generator.filter(max(0, number % 6 - 2))
        cases.append((text, [n for n, row in enumerate(generator.rows, 1) if meaning(row)]))
    assert sum(0 < len(matches) < rows for _, matches in cases) > filters / 2
    check_cases(generator.fields(), cases)


def mangle(text, rng):
    start = rng.randrange(len(text))
    insert = rng.choice(["", *"()[]{}\"'\\,:-.e0 ", "\\u", "\\ud83d", text[:start]])
    return text[:start] + insert + text[start + rng.choice([0, 1, 3, len(text)]) :]


def test_mangled_filters_run_or_are_refused():
    generator = Generator(4, 20)
    texts = [mangle(generator.filter(n % 2)[0], generator.random) for n in range(3000)]
    assert {answer.code for answer in run_filters(generator.fields(), texts)} == {
        0,
        PARAMETER_ERROR,
    }


def test_mangled_json_is_read_within_bounds():
    rng = random.Random(5)
    document = json.dumps({"a": {"x": "😀\\", "k": [1.5e300, {}]}, "k": [True, "é", [None, -2]]})
    documents = [mangle(mangle(document, rng) + " ", rng) for _ in range(2000)]
    documents += ["", '{"k":' + "[" * 20000]
    filters = [
        'j["k"][2][1] == -2',
        'j["a"]["x"] like "%_"',
        'exists j["a"]["k"]',
        'array_length(j["k"]) == 3',
        'json_contains_any(j["k"], ["é", [1], [[2]]])',
    ]
    assert all(answer.rows for answer in run_filters([field("j", "JSON", documents)], filters))


def test_random_sample_keeps_about_its_share():
    table = [field("id", "Int64", range(20000))]
    texts = ["random_sample(0.25)", "random_sample(0.25)", "id < 10000 and random_sample(0.5)"]
    first, second, half = run_filters(table, [{"filter": text, "random": True} for text in texts])
    for answer in (first, second, half):
        assert abs(len(answer.rows) - 5000) < 500  # Eight standard deviations or more.
    assert first.rows != second.rows
    assert max(half.rows) < 10000
