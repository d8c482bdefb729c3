"""Hybrid search, and the rrf, weighted, decay and boost rankers."""

import math

import numpy as np
import pytest
from pymilvus import (
    AnnSearchRequest,
    Function,
    FunctionScore,
    FunctionType,
    RRFRanker,
    WeightedRanker,
)

from support.common import refused
from support.shop import DAY, best_first, flat, groups_of, nearest, ordered

QUERIES = {
    "look": [[0, 1, 0, -1], [36, 2, 2, 2]],
    "text": [[1, 0, -1, 0.5], [0, 0, 1, 1]],
    "words": [{1: 1.0, 5: 0.5}, {99: 1.0}],
}
NORMS = {
    "look": lambda s: 1 - 2 * math.atan(s) / math.pi,
    "text": lambda s: (1 + s) / 2,
    "words": lambda s: 0.5 + math.atan(s) / math.pi,
}
LIMIT = 150  # Of each search; enough for them to overlap.


def ranker(*inputs, **params):
    return Function("ranker", FunctionType.RERANK, list(inputs), params=params)


def listed(found):
    return [[(hit["entity"]["serial"], hit["distance"]) for hit in hits] for hits in found]


def hybrid(client, fields, rank, name="copies", **options):
    legs = [
        AnnSearchRequest(QUERIES[f], f, {}, LIMIT, "weight >= {w}", {"w": i})
        for i, f in enumerate(fields)
    ]
    return listed(client.hybrid_search(name, legs, rank, output_fields=["serial"], **options))


def legs_of(shop, fields, query):
    return [
        nearest([r for r in shop.rows if r["weight"] >= i], f, QUERIES[f][query])
        for i, f in enumerate(fields)
    ]


def fuse(legs, vote, merge=sum, factor=lambda row: 1, descending=True):
    """`vote` takes the leg's number, the rank and the score."""
    rows, votes = {}, {}
    for number, hits in enumerate(legs):
        for place, (row, score) in enumerate(hits, 1):
            rows.setdefault(row["id"], row)
            votes.setdefault(row["id"], []).append(np.float32(vote(number, place, float(score))))
    return best_first(
        [(row, np.float32(merge(votes[key]) * factor(row))) for key, row in rows.items()],
        descending,
    )


def check(found, expected):
    assert [serial for serial, _ in found] == [row["serial"] for row, _ in expected]
    assert [score for _, score in found] == pytest.approx([s for _, s in expected], 1e-5, 1e-7)


def check_hybrid(client, shop, fields, rank, *fusion, **keywords):
    for query, found in enumerate(hybrid(client, fields, rank, limit=40, offset=3)):
        legs = [hits[:LIMIT] for hits in legs_of(shop, fields, query)]
        check(found, fuse(legs, *fusion, **keywords)[3:43])


def test_rrf(shop_client, shops):
    fields, shop = ["look", "text", "words"], shops["copies"]
    check_hybrid(shop_client, shop, fields, RRFRanker(), lambda _, place, __: 1 / (60 + place))
    check_hybrid(shop_client, shop, fields, None, lambda _, place, __: 1 / (60 + place))
    weights = [1, 0.25, 0.5]
    rank = ranker(reranker="rrf", k=2.5, weights=weights)
    check_hybrid(
        shop_client, shop, fields, rank, lambda leg, place, _: weights[leg] / (2.5 + place)
    )


def test_weighted(shop_client, shops):
    fields, weights, shop = ["look", "text", "words"], [1, 0.25, 0.5], shops["copies"]
    check_hybrid(
        shop_client,
        shop,
        fields,
        WeightedRanker(*weights),
        lambda leg, _, s: weights[leg] * NORMS[fields[leg]](s),
    )
    # Without norm_score, distances are converted only beside similarities.
    rank = ranker(reranker="weighted", weights=weights)
    check_hybrid(
        shop_client,
        shop,
        fields,
        rank,
        lambda leg, _, s: weights[leg] * (s if leg else NORMS["look"](s)),
    )
    rank = WeightedRanker(1, 0.25, norm_score=False)
    check_hybrid(
        shop_client,
        shop,
        ["look", "look"],
        rank,
        lambda leg, _, s: weights[leg] * s,
        descending=False,
    )


CURVES = {
    "gauss": lambda x: 0.3 ** (x * x),
    "exp": lambda x: 0.3**x,
    "linear": lambda x: max(0, 1 - 0.7 * x),
}
MERGES = {"max": max, "sum": sum, "avg": lambda votes: sum(votes) / len(votes)}


@pytest.mark.parametrize(("curve", "mode"), list(zip(CURVES, MERGES, strict=True)))
@pytest.mark.parametrize(("field", "unit"), [("price", 1), ("added", DAY)])
def test_decay(shop_client, shops, curve, mode, field, unit):
    shape = {"origin": 10 * unit, "scale": 7 * unit, "offset": 2 * unit, "decay": 0.3}
    rank = ranker(field, reranker="decay", function=curve, score_mode=mode, **shape)

    def factor(row):
        return (
            0 if row[field] is None else CURVES[curve](max(0, abs(row[field] / unit - 10) - 2) / 7)
        )

    def vote(leg, _, score):
        return score if leg else NORMS["look"](score)

    check_hybrid(shop_client, shops["copies"], ["look", "text"], rank, vote, MERGES[mode], factor)
    (found,) = listed(
        shop_client.search(
            "copies",
            QUERIES["look"][:1],
            anns_field="look",
            limit=25,
            ranker=rank,
            output_fields=["serial"],
        )
    )
    check(found, fuse([legs_of(shops["copies"], ["look"], 0)[0][:25]], vote, max, factor))


@pytest.mark.parametrize("scorer", MERGES)
def test_hybrid_groups_and_order(shop_client, shops, scorer):
    options = {
        "group_by_field": "added",
        "group_size": 3,
        "rank_group_scorer": scorer,
        "limit": 6,
        "offset": 1,
    }
    fields = ["look", "text"]
    plain = hybrid(shop_client, fields, RRFRanker(), "unique", **options)
    by_weight = hybrid(
        shop_client, fields, RRFRanker(), "unique", order_by_fields="weight", **options
    )
    for query in range(2):
        legs = [
            flat(groups_of(hits, ["added"], 3)[:LIMIT])
            for hits in legs_of(shops["unique"], fields, query)
        ]
        groups = groups_of(fuse(legs, lambda _, place, __: 1 / (60 + place)), ["added"], 3)
        groups.sort(key=lambda hits: -MERGES[scorer]([score for _, score in hits]))
        check(plain[query], flat(groups[1:7]))
        check(
            by_weight[query],
            flat(ordered(groups[1:7], [("weight", False, False)], lambda g: g[0][0])),
        )


def boosted(rows, field, query, limit, rescore):
    """As in Milvus, each segment's best hits are boosted before they are merged."""
    parts = [
        nearest([row for row in rows if row["segment"] == s], field, query)[:limit]
        for s in range(3)
    ]
    return best_first(
        [(row, np.float32(rescore(row, score))) for row, score in flat(parts)], field != "look"
    )[:limit]


@pytest.mark.parametrize("field", ["look", "text"])
@pytest.mark.parametrize("function_mode", ["Multiply", "Sum"])
@pytest.mark.parametrize("boost_mode", ["Multiply", "Sum"])
def test_boosts(shop_client, shops, field, function_mode, boost_mode):
    boosts = [
        ranker(reranker="boost", filter="sold == true", weight=0.5),
        ranker(reranker="boost", filter="weight > 4", weight=3),
    ]
    rank = FunctionScore(boosts, {"function_mode": function_mode, "boost_mode": boost_mode})
    combine = {"Multiply": math.prod, "Sum": sum}

    def rescore(row, score):
        weights = [0.5] * (row["sold"] is True) + [3] * (row["weight"] > 4)
        return combine[boost_mode]([score, combine[function_mode](weights)]) if weights else score

    found = shop_client.search(
        "copies", QUERIES[field], "id > 50", 20, ["serial"], anns_field=field, offset=2, ranker=rank
    )
    rows = [row for row in shops["copies"].rows if row["id"] > 50]
    for query, hits in zip(QUERIES[field], listed(found), strict=True):
        check(hits, boosted(rows, field, query, 22, rescore)[2:])


def test_a_boost_applies_to_each_search_of_a_hybrid(shop_client, shops):
    def rescore(row, score):
        return score * (2 if row["sold"] else 1)

    fields = ["look", "text"]
    found = hybrid(
        shop_client, fields, ranker(reranker="boost", filter="sold == true", weight=2), limit=30
    )
    legs = [
        boosted(
            [row for row in shops["copies"].rows if row["weight"] >= i],
            f,
            QUERIES[f][0],
            LIMIT,
            rescore,
        )
        for i, f in enumerate(fields)
    ]
    check(found[0], fuse(legs, lambda _, place, __: 1 / (60 + place))[:30])


def test_random_scores_depend_on_the_seed_and_the_field(shop_client, shops):
    def draws(**random_score):
        rank = FunctionScore(
            ranker(reranker="boost", weight=2, random_score=random_score), {"boost_mode": "sum"}
        )
        (hits,) = shop_client.search(
            "unique", [[0.0] * 4], limit=2000, anns_field="text", ranker=rank
        )
        return {hit["id"]: hit["distance"] for hit in hits}  # The cosine with zero is 0.

    first = draws(seed=1)
    assert first == draws(seed=1, field="id") != draws(seed=2)
    assert 0 <= min(first.values()) < 0.02 and 1.98 < max(first.values()) < 2
    assert np.mean(list(first.values())) == pytest.approx(1, abs=0.05)
    assert len(set(draws(seed=1, field="brand").values())) == 8  # Null is drawn as "" is.


def test_rankers_that_are_refused(shop_client):
    decay = {"reranker": "decay", "function": "exp", "origin": 0, "scale": 1}
    for fragment, rank in [
        ("k must be in range (0, 16384)", RRFRanker(0)),
        ("for each of the 2 searches", WeightedRanker(1)),
        ("in range [0, 1]", WeightedRanker(1, 2)),
        ("it needs weights", ranker(reranker="weighted")),
        ('"model": it is not supported', ranker("brand", reranker="model")),
        ("parameter kk is not supported", ranker(reranker="rrf", kk=1)),
        ("one numeric or Timestamptz field", ranker("brand", **decay)),
        ("0 < decay < 1", ranker("price", **decay, decay=1)),
        ("one of: gauss exp linear", ranker("price", **decay | {"function": "step"})),
        ("origin must be a number", ranker("price", **decay | {"origin": "now"})),
        ("it needs a weight", ranker(reranker="boost")),
        ("field nope not exist", ranker(reranker="boost", weight=1, filter="nope > 1")),
    ]:
        with refused(1100, fragment):
            hybrid(shop_client, ["look", "text"], rank)
    with refused(1100, "takes no boost"):
        hybrid(shop_client, ["look"], ranker(reranker="boost", weight=1), group_by_field="brand")
    look = AnnSearchRequest(QUERIES["look"], "look", {}, 5)
    for fragment, other in [
        ("search 1: its number of queries", AnnSearchRequest(QUERIES["text"][:1], "text", {}, 5)),
        (
            "search 1: query vector 0: vector dimension",
            AnnSearchRequest([[1.0], [2.0]], "text", {}, 5),
        ),
        ("an offset of its own", AnnSearchRequest(QUERIES["text"], "text", {"offset": 1}, 5)),
    ]:
        with refused(1100, fragment):
            shop_client.hybrid_search("unique", [look, other], RRFRanker())
