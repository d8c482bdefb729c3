"""How filters read JSON, regular expressions and geometries."""

from support.filter_tool import check_cases, field, run_filters


def test_json_numbers_compare_exactly():
    numbers = "9007199254740992 9007199254740993 9007199254740992.0 9223372036854775807"
    numbers += " 9223372036854775808 -9223372036854775808 1E2 -0"
    cases = [
        ("j == 9007199254740993", [2]),
        ("j == 9007199254740992.0", [1, 3]),
        ("j in [9007199254740993, 0.5]", [2]),
        ("9007199254740992.0 < j < 9223372036854775808.0", [2, 4]),
        ("j > 9223372036854775807", [5]),
        ("j == -9223372036854775808", [6]),
        ("j in [100, -0.0]", [7, 8]),
    ]
    check_cases([field("j", "JSON", numbers.split())], cases)


def test_json_escapes_and_empty_values():
    documents = [
        r'{"x":"\\","\u006b":"\ud83d\ude00\/\b\f\r\t\u0000"}',
        r'{"x":{"k":"}\"k\":1"},"k":{"a":[null,{}]}}',
        '{"k":[],"k":1}',
        '{"k":[[],""]}',
        None,
    ]
    cases = [
        (r'j["k"] == "😀/\b\f\r\t\000"', [1]),
        ('j["k"] == 1', []),
        ('exists j["k"]', [1, 4]),
        ('j["k"] is null', [2, 3, 5]),
        ("j is null", [5]),
        ('json_contains(j["k"], [])', [4]),
        ('j["k"]["1"] == ""', [4]),
    ]
    check_cases([field("j", "JSON", documents)], cases)


def test_regexes_mean_what_they_do_to_re2():
    table = [field("s", "VarChar", ["a1\n", "漢", "、", "\v", "a.b-c", "É", "a{,2}", "\\"])]
    patterns = {
        r"\d$": [],
        r"(?m)\d$": [1],
        r"1.\z": [1],
        r"(?-s)1.": [],
        r"\p{Han}": [2],
        r"^\p{Lu}|\pN": [1, 6, 7],
        r"\s": [1],
        r"^\v$": [4],
        r"[\s-b]c": [5],
        r"(?i)é": [6],
        r"\Qa.\E": [5],
        r"a{,2}": [7],
        r"(?P<x>\x61)(?<y>\061)": [1],
        r"[[:digit:]]": [1, 7],
        r"[:alpha:]\.": [5],
        r"\bb\b": [5],
        r"": range(1, 9),
    }
    cases = [(f"s =~ r'{pattern}'", rows) for pattern, rows in patterns.items()]
    cases += [(r's =~ "\d"', [1, 7]), (r's =~ "\\d"', [1, 7]), (r's =~ "\\\\"', [8])]
    cases += [(r's =~ "\u6f22"', [2]), (r's =~ "\bb\."', [])]
    check_cases(table, cases)


def test_regexes_that_re2_refuses():
    patterns = [
        r"(a)\1",
        r"(?=a)",
        r"(?!a)",
        r"(?<=a)",
        r"(?<!a)",
        r"(?>a)",
        r"a++",
        r"a*+",
        r"a**",
        r"a{2}{3}",
        r"a{1001}",
        r"(a{50}){50}",
        r"a{3,2}",
        r"(?R)",
        r"(?1)",
        r"(?P=n)",
        r"(?#c)",
        r"(?x)a",
        r"(?|a)",
        r"(?(1)a)",
        r"(*ACCEPT)",
        r"\Z",
        r"\G",
        r"\K",
        r"\R",
        r"\h",
        r"\X",
        r"\e",
        r"\cA",
        r"\g1",
        r"\k<n>",
        r"\xZ",
        r"\p{Xan}",
        r"\p{han}",
        r"[\b]",
        r"[z-a]",
        r"[a",
        r"(a",
        r"a)",
        r"*a",
        r"a*\Q\E+",
    ]
    cases = [(f"s =~ r'{pattern}'", "invalid regex") for pattern in patterns]
    check_cases([field("s", "VarChar", ["a"])], cases)


def test_backtracking_is_bounded():
    table = [field("s", "VarChar", ["a" * 60 + "!", "ab" * 30000])]
    cases = [
        ("s =~ '^(a+)+$'", "backtracks too much"),
        ("s =~ '^(a|b)*$'", [2]),
        ("s like '" + "%a" * 50 + "%_c'", []),
    ]
    check_cases(table, cases)


def test_spatial_relations():
    square = "'POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))'"
    shapes = [
        "POINT (1 1)",
        "POINT (4 2)",
        "LINESTRING (-1 2, 5 2)",
        "POLYGON ((2 2, 6 2, 6 6, 2 6, 2 2))",
        "POLYGON ((4 4, 0 4, 0 0, 4 0, 4 4))",
        "POLYGON ((10 10, 12 12, 12 10, 10 12, 10 10))",
        None,
        "POINT EMPTY",
        "POINT Z (1 3 9)",
    ]
    cases = [
        (f"st_equals(g, {square})", [5]),
        (f"st_touches(g, {square})", [2]),
        (f"st_overlaps(g, {square})", [4]),
        (f"st_crosses(g, {square})", [3]),
        (f"ST_WITHIN(g, {square})", [1, 5, 9]),
        (f"not st_intersects(g, {square})", [6, 8]),
        ("st_contains(g, 'POINT (3 3)')", [4, 5]),
        ("not st_isvalid(g)", [6]),
        ("g is null", [7]),
        # A degree of a great circle is 111,195 m; the line is 0.5 degrees away.
        ("st_dwithin(g, 'POINT (1 0)', 111190)", [5]),
        ("st_dwithin(g, 'POINT (1 0)', 111200)", [1, 5]),
        ("st_dwithin(g, 'POINT (-1 2.5)', 55000)", []),
        ("st_dwithin(g, 'POINT (-1 2.5)', 56000.0)", [3]),
        (f"st_dwithin(g, {square}, 1)", "from a POINT"),
        ("st_dwithin(g, 'POINT EMPTY', 1)", "from a POINT"),
        ("st_dwithin(g, 'POINT (0 0)', -1)", "not negative"),
        ("st_equals(g, 'POINT (1)')", "invalid WKT"),
        ("st_equals(1, 'POINT (1 1)')", "Geometry field"),
        ("g == 'POINT (1 1)'", "cannot cast value to Geometry"),
    ]
    check_cases([field("g", "Geometry", shapes)], cases)


def test_array_elements_may_be_null():
    table = [field("a", "Array", [[None, 1], [0]], element="Int32")]
    filters = ["a[0] == 0", "a[0] is null", "array_contains(a, 0)", "a == [0, 1]"]
    assert [answer.rows for answer in run_filters(table, filters)] == [[1], [0], [1], []]
