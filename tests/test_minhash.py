"""MinHash signatures against a Python model of Milvus's, and searches for near-duplicates."""

import hashlib
import struct

import numpy as np
import pytest
import xxhash
from pymilvus import Function, FunctionType

from support.common import INT_KEY, refused
from support.encodings import Field
from support.server import create_index, refresh, schema_for
from support.snapshots import Bucket
from support.texts import assert_best, bucket_of, open_texts, prose, schema_with, words

PRIME, WORD = 2**61 - 1, 2**64 - 1


def twister(seed):
    """std::mt19937_64."""
    state = [seed & WORD]
    for i in range(1, 312):
        state.append((6364136223846793005 * (state[-1] ^ state[-1] >> 62) + i) & WORD)
    while True:
        for i in range(312):
            joined = state[i] >> 31 << 31 | state[(i + 1) % 312] & (2**31 - 1)
            state[i] = state[(i + 156) % 312] ^ joined >> 1 ^ 0xB5026F5AA96619E9 * (joined & 1)
        for word in list(state):
            word ^= word >> 29 & 0x5555555555555555
            word ^= word << 17 & 0x71D67FFFEDA60000
            word ^= word << 37 & 0xFFF7EEE000000000
            yield word ^ word >> 43


def test_the_models_generator_gives_the_value_that_the_cpp_standard_names():
    draws = twister(5489)
    assert [next(draws) for _ in range(10_000)][-1] == 9981545732273789042


def shingles(text, size=3, level="word"):
    parts = (
        [word.encode() for word in words(text)]
        if level == "word"
        else [bytes([byte]) for byte in text.encode()]
    )
    return {
        b"".join(parts[i : i + size]) for i in range(max(len(parts) - size + 1, min(len(parts), 1)))
    }


def signature(
    text, num_hashes, shingle_size=3, token_level="word", hash_function="xxhash64", seed=1234
):
    hashes = [
        int.from_bytes(hashlib.sha1(one).digest()[:4], "little")
        if hash_function == "sha1"
        else xxhash.xxh3_64_intdigest(one) % 2**32
        for one in shingles(text, shingle_size, token_level)
    ]
    draws, least = twister(seed), []
    for _ in range(num_hashes):
        a, b = next(draws) % (PRIME - 1) + 1, next(draws) % PRIME
        least.append(min((((a * x + b) & WORD) % PRIME % 2**32 for x in hashes), default=2**32 - 1))
    return struct.pack(f"<{num_hashes}I", *least)


def schema(source, dim, **params):
    function = Function("minhash", FunctionType.MINHASH, "text", "signature", params=params)
    return schema_with(source, function, "BINARY_VECTOR", dim)


@pytest.mark.parametrize(
    "params",
    [
        {"num_hashes": 16},
        {"num_hashes": 200, "shingle_size": 1, "seed": -7},
        {"num_hashes": 5, "shingle_size": 4, "token_level": "char", "hash_function": "sha1"},
    ],
)
def test_signatures(client, name, tmp_path, params):
    texts = [*prose(30), "", "?", "é", "two words", None]
    open_texts(
        client,
        name,
        schema(bucket_of(tmp_path, texts).snapshot(), 32 * params["num_hashes"], **params),
    )
    found = [row["signature"] for row in client.query(name, "id >= 0", output_fields=["signature"])]
    assert [one and one[0] for one in found] == [
        None if text is None else signature(text, **params) for text in texts
    ]


def test_near_duplicates_are_found(client, name, tmp_path):
    texts = [" ".join(prose(6, seed)) for seed in range(300)]
    texts += [f"{text} and one more" for text in texts[:20]] + [None]
    source = bucket_of(tmp_path, texts).snapshot()
    open_texts(client, name, schema(source, 32 * 128), "MINHASH_LSH", "MHJACCARD", mh_lsh_band=16)
    params = {"params": {"radius": 0.5, "mh_search_with_jaccard": True, "refine_k": 20}}
    for key, hits in enumerate(client.search(name, texts[:20], search_params=params)):
        assert [hit["id"] for hit in hits] in ([key, key + 300], [key + 300, key])
        ours, theirs = shingles(texts[key]), shingles(texts[key + 300])
        assert hits[0]["distance"] == 1
        assert abs(hits[1]["distance"] - len(ours & theirs) / len(ours | theirs)) < 0.15
    assert [hit["id"] for hit in client.search(name, ids=[305], search_params=params)[0]] in (
        [305, 5],
        [5, 305],
    )


@pytest.mark.parametrize("bits", [8, 16, 32, 64])
def test_stored_signatures_of_each_width(client, name, tmp_path, bits):
    hashes = np.random.default_rng(bits).integers(0, 3, (200, 24)).astype(f"<u{bits // 8}") << (
        bits - 2
    )
    bucket = Bucket(
        tmp_path, [INT_KEY, Field(101, "vec", "BinaryVector", params={"dim": 24 * bits})]
    )
    bucket.add_segment({"id": range(200), "vec": hashes.view(np.uint8)})
    client.create_collection(name, schema=schema_for(bucket.snapshot(), bucket.fields))
    refresh(client, name)
    create_index(client, name, "vec", "MINHASH_LSH", mh_element_bit_width=bits)
    client.load_collection(name)
    (hits,) = client.search(name, [hashes[9].tobytes()], limit=30)
    assert_best(hits, dict(enumerate((hashes == hashes[9]).mean(1))), 30)


@pytest.mark.parametrize(
    ("dim", "params", "reason"),
    [
        (64, {"num_hashes": 3}, "32 times num_hashes"),
        (40, {}, "32 times num_hashes"),
        (64, {"hash_function": "md5"}, "hash_function"),
        (64, {"shingle_size": 0}, "shingle_size"),
        (64, {"shingles": 2}, "MinHash parameter shingles"),
    ],
)
def test_bad_parameters(client, name, tmp_path, dim, params, reason):
    with refused(1100, "function minhash", reason):
        client.create_collection(
            name, schema=schema(bucket_of(tmp_path, ["a"]).snapshot(), dim, **params)
        )
