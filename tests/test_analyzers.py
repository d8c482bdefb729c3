"""Analyzers, text_match and phrase_match against tantivy, the library that Milvus runs them in."""

import itertools
import random
import unicodedata
from dataclasses import replace

import pytest
import tantivy
from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from support.common import records, refused
from support.snapshots import at
from support.texts import TEXT, bucket_of, open_texts, prose, schema_with, term_hash, words

STOP_WORDS = """a an and are as at be but by for if in into is it no not of on or such that the
their then there these they this to was will with""".split()  # noqa: SIM905
TEXTS = [
    "",
    " \t\r\n",
    "The QUICK-brown foxes weren't running_fast; this is 3.14 of 2x\0y",
    "Generously, the skies dying ponies hoping: news, caresses & communities!",
    "Éclair STRASSE Straße İstanbul ΟΔΟΣ ǅ ﬁne Æon Øre Łódź ①② ½ x²",
    "Привет, мир! 漢字とカタカナ、한국어。",
    "हिन्दी भाषा العَرَبِيَّة שָׁלוֹם ภาษาไทย தமிழ்",
    "e\u0301 no\u00a0break wide\u3000space v\vtab 👩‍🔬 “quoted” it’s — dash",
    "y" * 150,
]
ENGLISH = [Filter.lowercase(), Filter.stemmer("english"), Filter.custom_stopword(STOP_WORDS)]
STOP = {"type": "stop", "stop_words": ["_english_", "Привет"]}
PIPELINES = [
    ({}, [Filter.lowercase()]),
    (
        {"type": "standard", "stop_words": ["quick", "мир"]},
        [Filter.lowercase(), Filter.custom_stopword(["quick", "мир"])],
    ),
    ({"type": "english"}, ENGLISH),
    ({"type": "english", "stop_words": ["fox"]}, [*ENGLISH, Filter.custom_stopword(["fox"])]),
    ({"tokenizer": "standard"}, []),
    ({"tokenizer": "whitespace"}, []),
    (
        {"tokenizer": {"type": "whitespace"}, "filter": ["asciifolding", "lowercase"]},
        [Filter.ascii_fold(), Filter.lowercase()],
    ),
    (
        {"tokenizer": "standard", "filter": [{"type": "length", "max": 5}, STOP]},
        [Filter.remove_long(6), Filter.custom_stopword([*STOP_WORDS, "Привет"])],
    ),
    ({"tokenizer": "whitespace", "filter": ["alphanumonly"]}, [Filter.alphanum_only()]),
]


def tantivy_analyzer(filters, white_space=False):
    builder = TextAnalyzerBuilder(Tokenizer.whitespace() if white_space else Tokenizer.simple())
    for one in filters:
        builder = builder.filter(one)
    return builder.build()


def tokens(client, texts, params):
    return [result.tokens for result in client.run_analyzer(texts, params)]


@pytest.mark.parametrize(("params", "filters"), PIPELINES)
def test_pipelines(client, params, filters):
    theirs = tantivy_analyzer(filters, "whitespace" in str(params))
    assert tokens(client, TEXTS, params) == [theirs.analyze(text) for text in TEXTS]


@pytest.mark.parametrize(
    ("params", "filters"),
    [
        ({"tokenizer": "standard"}, []),
        ({"tokenizer": "whitespace", "filter": ["lowercase"]}, [Filter.lowercase()]),
        ({"tokenizer": "whitespace", "filter": ["asciifolding"]}, [Filter.ascii_fold()]),
    ],
)
def test_every_character(client, params, filters):
    """Those of Unicode 3.2, which every library has. Only marks have changed sides since."""
    known = [
        chr(code)
        for code in range(0x2_0000)
        if unicodedata.ucd_3_2_0.category(chr(code)) not in ("Cn", "Cs", "Co")
    ]
    if "asciifolding" in str(params):
        known = [chr(code) for code in range(0x1_0000) if not 0xD800 <= code < 0xE000]
    text = " ".join(known)
    theirs = tantivy_analyzer(filters, "whitespace" in str(params)).analyze(text)
    (ours,) = tokens(client, [text], params)
    assert {unicodedata.category(token[0]) for token in set(ours) ^ set(theirs)} <= {"Mn"}
    assert len(set(ours) ^ set(theirs)) < 30
    assert ours == theirs or not filters


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("german", "häuser aufeinanderfolgenden kategorien"),
        ("french", "continuellement chevaux nationales"),
        ("spanish", "corriendo bibliotecas rápidamente"),
        ("russian", "красивые книгами бегающий"),
    ],
)
def test_stemmers(client, language, text):
    params = {"tokenizer": "standard", "filter": [{"type": "stemmer", "language": language}]}
    expected = tantivy_analyzer([Filter.stemmer(language)]).analyze(text)
    assert tokens(client, [text], params) == [expected] != [text.split()]


def test_details_hashes_and_a_fields_analyzer(client, name, tmp_path):
    schema = schema_with(bucket_of(tmp_path, ["a"]).snapshot(), analyzer_params={"type": "english"})
    client.create_collection(name, schema=schema)
    long = "x" * 120
    found = client.run_analyzer(
        f"É the Dogs {long}",
        with_hash=True,
        with_detail=True,
        collection_name=name,
        field_name="text",
    )
    assert [
        (t["token"], t["start_offset"], t["end_offset"], t["position"], t["hash"])
        for t in found.tokens
    ] == [
        ("é", 0, 2, 0, term_hash("é")),
        ("dog", 7, 11, 2, term_hash("dog")),
        (long, 12, 132, 3, term_hash("x" * 100)),
    ]
    with refused(1100, "no text field"):
        client.run_analyzer("a", collection_name=name, field_name="id")


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"type": "chinese"}, "analyzer chinese is not supported"),
        ({"tokenizer": "jieba"}, "tokenizer jieba is not supported"),
        ({"tokenizer": {"type": "lindera", "dict_kind": "ipadic"}}, "tokenizer lindera"),
        ({"tokenizer": {"type": "standard", "uax29": True}}, "option uax29"),
        ({"tokenizer": "standard", "filter": ["removepunct"]}, "filter removepunct"),
        ({"tokenizer": "standard", "filter": [{"type": "synonym"}]}, "filter synonym"),
        (
            {"tokenizer": "standard", "filter": [{"type": "stemmer", "language": "elvish"}]},
            "elvish",
        ),
        ({"tokenizer": "standard", "filter": [{"type": "length"}]}, "needs a max"),
        ({"tokenizer": "standard", "filter": "lowercase"}, "must be a list"),
        ({"tokenizer": "standard", "char_filter": []}, "option char_filter"),
        ({"type": "standard", "stop_words": ["_german_"]}, "_german_"),
        ({"type": "standard", "stop_words": [1]}, "list of strings"),
        ({"type": "english", "filter": ["asciifolding"]}, "option filter"),
        ({"filter": ["lowercase"]}, "needs a type or a tokenizer"),
    ],
)
def test_what_mtable_lacks_is_refused_by_name(client, name, small_texts, params, named):
    with refused(1100, named):
        client.run_analyzer("a", params)
    with refused(1100, "field text", named):
        client.create_collection(name, schema=schema_with(small_texts, analyzer_params=params))


@pytest.fixture(scope="module")
def small_texts(tmp_path_factory):
    return bucket_of(tmp_path_factory.mktemp("texts"), ["a"]).snapshot()


def has_phrase(text, phrase, slop):
    places = [
        [i - offset for i, word in enumerate(words(text)) if word == term]
        for offset, term in enumerate(words(phrase))
    ]
    return any(max(starts) - min(starts) <= slop for starts in itertools.product(*places))


@pytest.mark.parametrize("memory", [2**30, 40_000], ids=["indexed", "from the source"])
@pytest.mark.parametrize("kind", ["VarChar", "Text"])
def test_matching(serve, tmp_path, memory, kind):
    texts, noise = [*prose(900, vocabulary=30), None, "", "?"], random.Random(1)
    field = replace(TEXT, type=kind)
    bucket = bucket_of(tmp_path, texts, field=field)
    bucket.add_l0([(key, at(1)) for key in range(0, 900, 10)], "multi")
    client = serve("--memory", memory).client()
    open_texts(client, "c", schema_with(bucket.snapshot(), None, field=field, enable_match=True))
    live = [
        (key, text)
        for key, text in enumerate(texts)
        if text is not None and (key % 10 or key >= 900)
    ]

    def check(expression, holds):
        for prefix, wanted in (("", True), ("not ", False)):
            found = client.query("c", prefix + expression, output_fields=["id"])
            assert [row["id"] for row in found] == [
                key for key, text in live if holds(text) == wanted
            ], prefix + expression

    check("text_match(text, '!')", lambda _: False)
    check("phrase_match(text, '')", lambda _: False)
    for _ in range(12):
        terms = noise.choices(
            ["w0", "w1", "w2", "GRÖßE", "漢字", "w20", "absent"], k=noise.randint(1, 3)
        )
        query, least, slop = " ".join(terms), noise.randint(1, 4), noise.randint(0, 4)

        def count(text, query=query):
            return sum(term in words(text) for term in words(query))

        check(f"TEXT_MATCH(text, '{query}')", lambda text: count(text) > 0)
        check(
            f"text_match(text, '{query}', minimum_should_match = {least})",
            lambda text, n=least: count(text) >= n,
        )
        check(f"phrase_match(text, '{query}')", lambda text, q=query: has_phrase(text, q, 0))
        check(
            f"phrase_match(text, '{query}', {slop})",
            lambda text, q=query, n=slop: has_phrase(text, q, n),
        )


def test_phrases_of_two_terms_and_exact_ones_are_tantivys(client, name, tmp_path):
    texts = prose(400, vocabulary=10)
    builder = tantivy.SchemaBuilder().add_text_field("text").add_integer_field("id", stored=True)
    index = tantivy.Index(schema := builder.build())
    writer = index.writer(num_threads=1)
    for key, text in enumerate(texts):
        writer.add_document(tantivy.Document(id=key, text=text))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    open_texts(
        client, name, schema_with(bucket_of(tmp_path, texts).snapshot(), None, enable_match=True)
    )
    searcher = index.searcher()
    for phrase, slop in [
        *itertools.product(["w1 w4", "w9 w0", "w2 w2"], range(4)),
        ("w0 w1 w0", 0),
    ]:
        hits = searcher.search(
            tantivy.Query.phrase_query(schema, "text", phrase.split(), slop), 999
        ).hits
        found = client.query(
            name, "phrase_match(text, {p}, {n})", filter_params={"p": phrase, "n": slop}
        )
        assert (
            [row["id"] for row in found]
            == sorted(searcher.doc(place)["id"][0] for _, place in hits)
            != []
        )


def test_a_stop_word_leaves_a_gap_in_a_phrase(tmp_path):
    field = replace(
        TEXT, params=TEXT.params | {"enable_match": "true", "analyzer_params": '{"type":"english"}'}
    )
    source = bucket_of(
        tmp_path, ["Kings of Spain", "king in Spain", "king Spain"], field=field
    ).snapshot()
    found = records("query", source, "--filter", "phrase_match(text, 'king of spain')")
    assert [row["id"] for row in found] == [0, 1]


def test_bad_matches_are_refused(client, name, small_texts):
    open_texts(client, name, schema_with(small_texts, None, enable_match=True))
    for expression, reason in [
        ("text_match(id, 'a')", "needs a VarChar or Text field"),
        ("text_match(text, 1)", "looks for a string"),
        ("text_match(text, 'a', 2)", "expected minimum_should_match="),
        ("text_match(text, 'a', minimum_should_match=0)", "at least 1"),
        ("phrase_match(text, 'a', -1)", "at least 0"),
        ("phrase_match(text, 'a', 1.5)", "must be an integer"),
        (f"phrase_match(text, '{'a ' * 5000}')", "more than 4096 terms"),
    ]:
        with refused(1100, reason):
            client.query(name, expression)
    open_texts(client, f"{name}b", schema_with(small_texts, None))
    with refused(1100, "needs enable_match"):
        client.query(f"{name}b", "text_match(text, 'a')")
