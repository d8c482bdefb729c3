"""The filter language by example. A string stands for an error that contains it."""

from datetime import UTC, datetime

from support.filter_tool import check_cases, field, run_filters


def micros(*date):
    return int(datetime(*date, tzinfo=UTC).timestamp()) * 1_000_000


TABLE = [
    field("id", "Int64", [1, 2, 3, 4], primary=True),
    field("n", "Int8", [1, 7, None, -7]),
    field("f", "Float", [0.5, 2.0, -1.5, 2.5]),
    field("s", "VarChar", ["ab", "a%b", None, "Abc"]),
    field("a", "Array", [[1, 2], [], None, [2, 3, 4]], element="Int64"),
    field("j", "JSON", ['{"k":1,"l":[1,"x"]}', '{"k":"1"}', '{"k":null}', '{"k":2.0}']),
    field("t", "Timestamptz", [micros(2025, 1, 1), micros(2025, 1, 2), None, micros(2025, 2, 1)]),
    field("b", "Bool", [True, False, None, True]),
    field("body", "Text", ["x", None, "y", "z"]),
    field("v", "FloatVector", []),
]
ALL = [1, 2, 3, 4]


def using(text, **templates):
    return {"filter": text, "templates": templates}


def test_comparisons_and_logic():
    cases = [
        ("", ALL),
        (" \t\r\n", ALL),
        ("n > 0", [1, 2]),
        ("not (n > 0)", [4]),
        ("not n > 0", "parentheses"),
        ("n != 1", [2, 4]),
        ("n > 0 or id == 3", [1, 2, 3]),
        ("not (n > 0 and id == 1)", [2, 3, 4]),
        ("id == 1 or id == 2 and n < 0", [1]),
        ("!(id == 1 || id == 2) && NOT (id == 3)", [4]),
        ("n is null", [3]),
        ("n IS NOT NULL", [1, 2, 4]),
        ("not n is null", [1, 2, 4]),
        ("body is null", [2]),
        ("n not in [1]", [2, 4]),
        ("id in []", []),
        ("id not in []", ALL),
        ("n not in []", [1, 2, 4]),
        ("id in [1, 2,]", [1, 2]),
        ("n in [1, null]", "null is not a value"),
        ("n > 0.5", "cannot cast value to Int64"),
        ("n in [1.0]", "cannot cast value to Int64"),
        ("n < 1000", [1, 2, 4]),
        ("n == 257", []),
        ("f == 2", [2]),
        ("n > f", [1, 2]),
        ("0 < n <= 7", [1, 2]),
        ("7 > n >= -7", [1, 4]),
        ("7 <= n <= 7", [2]),
        ("5 < n < 5", "invalid range"),
        ("5 <= n < 5", "invalid range"),
        ("6 <= n <= 5", "invalid range"),
        ("0 < n > 5", "one direction"),
        ("id < n < 5", "between two constants"),
        ("'B' < s < 'ab'", [2]),
        ("b == True", [1, 4]),
        ("b > false", "no order"),
        ("b == 1", "cannot cast value to Bool"),
        ("b", "boolean expression"),
        ("n + 1", "boolean expression"),
        ("1 == 1 and id < 3", [1, 2]),
        ("1 > 2 or false", []),
        ("s == n", "between VarChar and Int8"),
        ("a[0] == id", "not supported"),
        ('j["k"] == id', "not supported"),
        ("body == 'x'", "cannot cast value to Text"),
        ("v is null", "vector field"),
        ("x == 1", "field x not exist"),
        ("ID == 1", "field ID not exist"),
        ("$meta['k'] == 1", "field $meta not exist"),
    ]
    check_cases(TABLE, cases)


def test_tokens():
    cases = [
        ("id == 010 - 0x6", [2]),
        ("id == 0b11", [3]),
        ("id == 0x1e-27", [3]),
        ("f in [.5, 2., 25e-1, -0x1.8p0]", ALL),
        ("id > -9223372036854775808", ALL),
        ("id < 9223372036854775808", "overflows"),
        ("id > -9223372036854775809", "overflows"),
        ("f < 1e999", "overflows"),
        *[
            (f"id == {text}", "not a number")
            for text in ["08", "0x", "0b2", "1x", "1e", "1.2.3", "0x1.8"]
        ],
        (r"s == '\x61\142'", [1]),
        (r's == "\u0041b\U00000063"', [4]),
        *[
            (f"s == '\\{text}'", "invalid escape")
            for text in ["q", "x6", "12", "400", "ud800", "U00110000"]
        ],
        ("s == 'a\nb'", "does not end"),
        ("s == 'a\\'", "does not end"),
        ("id = 1", "=="),
        ("id <> 1", "expected a field or a value"),
        ("id between 1 and 2", "expected an operator"),
        ("s not like 'a'", "expected 'in'"),
        ("id == 1 And id == 1", "expected an operator"),
        ("n is  null", "expected an operator"),
        ("j ['k'] == 1", "expected an operator"),
        ("j[ 'k'] == 1", "right after ["),
        ("a[-1] == 1", "an index"),
        ("a[01] == 1", "leading zeros"),
        ("id == 1\0", "unexpected character"),
    ]
    check_cases(TABLE, cases)


def test_errors_name_their_place():
    cases = [
        ("s == 'é' and x == 1", "at character 14 (x == 1): field x not exist"),
        ("id == 1 or n > 0.5", "at character 14 (> 0.5)"),
        ("(id == 1", "at its end"),
        ("id == 1 and n", "at character 13 (n)"),
    ]
    check_cases(TABLE, cases)


def test_arithmetic():
    cases = [
        ("2 * n == 14", [2]),
        ("n / 2 == -3", [4]),
        ("n % 2 == -1", [4]),
        ("n * 100 == 700", [2]),
        ("8 - n == 1", "may come first"),
        ("n + id == 2", "one step"),
        ("n + 1 + 1 == 3", "one step"),
        ("n + (1 + 1) == 3", [1]),
        ("n + 1 == id", "with a constant"),
        ("n + 1 in [2]", "field or a path"),
        ("n / 0 == 1", "by zero"),
        ("n % 0 == 1", "by zero"),
        ("f / 0.0 == 1", "by zero"),
        ("n + 0.5 > 1", "cannot cast value to Int64"),
        ("f % 2 == 0", "need integers"),
        ("(id & 1) == 1", [1, 3]),
        ("id & 1 == 1", "needs parentheses"),
        ("id << 64 == 0", "0 to 63"),
        ("id ** 2 == 4", "constants only"),
        ("-id == -1", "takes a constant"),
        ("id == -2 ** 2 + 7", [3]),
        ("id == 2 ** 3 ** 2 - 60", [4]),
        ("f == 2 ** -1", [1]),
        ("id == 1 + 2 * 3 % 4", [3]),
        ("id == 1 << 1 + 1", [4]),
        ("id == (1 | 6 ^ 4 & 5)", [3]),
        ("id == ~-3", [2]),
        ("id > -9223372036854775808 / -1", ALL),
        ("id + 9223372036854775807 < 0", ALL),
        ("f < 10 ** 400", "not a finite number"),
    ]
    check_cases(TABLE, cases)


def test_templates():
    cases = [
        (using("id in {v}", v=[1, 4]), [1, 4]),
        (using("id in {v}", v=[]), []),
        (using("id in {v} and f not in {v}", v=[1, 2]), [1]),
        (using("{low} < n <= {high}", low=0, high=7), [1, 2]),
        (using("n + {x} == {y}", x=1, y=8), [2]),
        (using("s like {p} or s =~ {r}", p="a_", r=r"\Ab"), [1]),
        (using("array_contains_all(a, {v})", v=[2, 3]), [4]),
        (using("id == {v}", w=1), "{v} is not found"),
        (using("id == {v}", v=0.5), "cannot cast value to Int64"),
        (using("id in {v}", v=[1, None]), "null"),
        (using("id in {v}", v=1), "needs a list"),
        (using("id == {v} + 1", v=1), "template"),
        (using("{v}", v=True), "boolean expression"),
    ]
    check_cases(TABLE, cases)


def test_patterns():
    cases = [
        ('s like "a%"', [1, 2]),
        (r's like "a\\%b"', [2]),
        (r's like r"a\%b"', [2]),
        ('s like "_b%"', [1, 4]),
        ('not s like "a%"', [4]),
        (r's like "a\\"', "ends in a backslash"),
        ('n like "1"', "a pattern applies"),
        ("s like 1", "must be a string"),
        ('s =~ "(?i)^ab"', [1, 4]),
        ('s !~ "b$"', [4]),
    ]
    check_cases(TABLE, cases)


def test_json_and_arrays():
    cases = [
        ('j["k"] == 1', [1]),
        ('j["k"] != 1', [4]),
        ('not (j["z"] == 1)', []),
        ('j["k"] in [2, "1"]', [2, 4]),
        ('j["k"] not in [2, "1"]', []),
        ('j["k"] is null', [3]),
        ('exists j["k"]', [1, 2, 4]),
        ('not exists j["l"]', [2, 3, 4]),
        ("exists j", "needs a path"),
        ('j["l"][1] == "x"', [1]),
        ('j["l"] == [1.0, "x"]', [1]),
        ('j["k"] + 1 == "2"', "with a number"),
        ('json_contains(j["l"], "x")', [1]),
        ("array_contains(a, 2)", [1, 4]),
        ("not array_contains(a, 2)", [2]),
        ('array_contains(a, "2")', "cannot cast value to Int64"),
        ("array_contains_all(a, [2, 3])", [4]),
        ("ARRAY_CONTAINS_ALL(a, [])", [1, 2, 4]),
        ("array_contains_any(a, [])", []),
        ("array_contains_any(a, 1)", "needs a list"),
        ("array_contains(n, 1)", "needs an Array"),
        ("array_contains(a)", "another argument"),
        ("array_length(a) == 0", [2]),
        ("array_length(a) + 1 == 1", "one step"),
        ("array_length(a) == 1.5", "cannot cast value to Int64"),
        ("a[0] == 2", [4]),
        ("a[2] != 0", [4]),
        ("a[0][0] == 2", "one index"),
        ("a == [1, 2]", [1]),
        ("a != [1, 2]", [2, 4]),
        ("a < [1, 2]", "no order"),
        ("a == 1", "cannot cast value to Array"),
    ]
    check_cases(TABLE, cases)


def test_times():
    def in_zone(text, zone):
        return {"filter": text, "timezone": zone}

    cases = [
        ("t == ISO '2025-01-01T08:00:00+08:00'", [1]),
        ("t + INTERVAL 'P1M' <= ISO '2025-02-01T00:00:00Z'", [1]),
        ("iso '2025-01-01T00:00:00Z' == t - interval 'PT23H59M60S'", [2]),
        ("t != ISO '2025-01-01T00:00:00'", [2, 4]),
        (in_zone("t == ISO '2025-01-01 19:00:00'", "America/New_York"), [2]),
        (in_zone("t == ISO '2025-01-01 19:00:00'", "Mars/Olympus"), "unknown time zone"),
        ("t > ISO '2025-02-30T00:00:00Z'", "invalid timestamp"),
        ("t + INTERVAL 'P1W' > ISO '2025-01-01T00:00:00Z'", "invalid interval"),
        ("t + INTERVAL 'P10001Y' > ISO '2025-01-01T00:00:00Z'", "invalid interval"),
        ("t > '2025-01-01T00:00:00Z'", "ISO"),
        ("t > 0", "ISO"),
        ("id > ISO '2025-01-01T00:00:00Z'", "cannot be compared"),
    ]
    check_cases(TABLE, cases)


def test_functions_that_are_refused():
    names = [
        "text_match_fuzzy",
        "membership_match",
        "element_filter",
        "match_all",
        "match_any",
        "match_least",
        "match_most",
        "match_exact",
    ]
    cases = [(f"{name}(body, $[x] > 1, n=1)", f"{name} is not supported") for name in names]
    cases += [
        ("nothing(id)", "unknown function nothing"),
        ("random_sample(1)", "between 0 and 1"),
        ("random_sample(0.0)", "between 0 and 1"),
        ("random_sample(0.5) and id > 0", "last"),
        ("id > 0 or random_sample(0.5)", "last"),
        ("not (id > 0 and random_sample(0.5))", "last"),
    ]
    check_cases(TABLE, cases)


def test_unknown_names_are_keys_of_the_dynamic_field():
    documents = ['{"k":1,"id":9}', '{"k":{"x":[5]},"iso":2}', "{}", None]
    cases = [
        ("k == 1", [1]),
        ('$meta["k"] == 1', [1]),
        ('k["x"][0] == 5', [2]),
        ("exists k", [1, 2]),
        ("k is null", [3, 4]),
        ("iso == 2", [2]),
        ("id == 9", []),
        ('$meta["id"] == 9', [1]),
        ("k == null", "null is not a value"),
        ("$other == 1", "not exist"),
    ]
    check_cases([TABLE[0], field("$meta", "JSON", documents, dynamic=True)], cases)


def test_keys_that_a_filter_is_confined_to():
    cases = {
        "id == 2": [2],
        "id in [3, -1, 3]": [3, -1],
        "id in []": [],
        "id == 1 or id in [2, 3]": [1, 2, 3],
        "n > 0 and (id in [1, 2, 3] and id == 2)": [2],
        "not (id != 1 or n > 0)": [1],
        "id != 1": None,
        "id not in [1, 2]": None,
        "id == 1 or n == 1": None,
        "not (id == 1 and n > 0)": None,
        "id + 1 == 2": None,
        "n == 1": None,
        "": None,
    }
    assert [answer.keys for answer in run_filters(TABLE, cases)] == list(cases.values())


def test_string_keys_as_pymilvus_writes_them():
    keys = ["", "é漢😀", 'say "hi"', "a,b]", "-1", "it's"]
    table = [field("pk", "VarChar", keys, primary=True)]
    unescaped = "pk in [" + ",".join(f"'{key}'" for key in keys[:-1]) + "]"
    answer, escaped, broken = run_filters(table, [unescaped, r"pk in ['it\'s']", "pk in ['it's']"])
    assert (answer.rows, answer.keys) == ([0, 1, 2, 3, 4], keys[:-1])
    assert escaped.rows == [5]
    assert "cannot parse expression" in broken.error
