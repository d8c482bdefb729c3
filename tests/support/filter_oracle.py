"""Random filters, each with a plain-Python reading of what it means.

A filter is a pair: its text, and a function from a row to True, False or None for unknown.
"""

import calendar
import json
import math
import operator
import random
import re
import struct
from datetime import UTC, datetime, timedelta

from support.filter_tool import field

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
INTEGER_BITS = {"id": 64, "i8": 8, "i16": 16, "i32": 32, "i64": 64}
EDGES = [
    sign * 2**bits + by for bits in (7, 15, 31, 53, 63) for sign in (1, -1) for by in (-1, 0, 1)
]
REALS = [0.0, -0.0, 0.1, 0.5, -1.5, 2.0, 3.0, 1e-7, 1e30, 0.1 + 0.2, 2.0**53, 2.0**63, -(2.0**63)]
LETTERS = ["a", "a", "b", "B", "é", "漢", "😀", "%", "_", "\\", '"', "'", "\n", "]", "/"]
KEYS = ["k", "l", 'q"\\', "é😀", "0"]
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
COMPARISONS = ["==", "!=", *ORDERINGS]
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
ARRAYS = {"ints": "i16", "floats": "f32", "strings": "s", "flags": "b"}
TYPES = {
    **{name: f"Int{bits}" for name, bits in INTEGER_BITS.items()},
    **{"f32": "Float", "f64": "Double", "s": "VarChar", "s2": "VarChar", "b": "Bool", "b2": "Bool"},
    **{"t": "Timestamptz", "t2": "Timestamptz", "j": "JSON"},
}


def float32(number):
    try:
        return struct.unpack("f", struct.pack("f", number))[0]
    except OverflowError:
        return math.copysign(math.inf, number)


def family(value):
    return float if type(value) is int else type(value)


def same(a, b):
    if family(a) is not family(b):
        return False
    if isinstance(a, list):
        return len(a) == len(b) and all(map(same, a, b))
    return a == b


def compare(a, op, b):
    if a is None or family(a) is not family(b):
        return None
    # The order of code points is that of their UTF-8 bytes.
    return ORDERINGS[op](a, b) if op in ORDERINGS else same(a, b) == (op == "==")


def negate(truth):
    return None if truth is None else not truth


def either(truths):
    truths = list(truths)
    return True if True in truths else None if None in truths else False


def both(truths):
    return negate(either(map(negate, truths)))


def compute(a, op, b):
    if family(a) is not float:
        return None
    plain = {"+": operator.add, "-": operator.sub, "*": operator.mul}
    if isinstance(a, float) or isinstance(b, float):
        real = {**plain, "/": operator.truediv}
        return real[op](float(a), float(b)) if op in real else None
    if op in "/%":
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        exact = quotient if op == "/" else a - quotient * b
    else:
        bits = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
        exact = {**plain, **bits, "<<": operator.lshift, ">>": operator.rshift}[op](a, b)
    return (exact + 2**63) % 2**64 - 2**63


def walk(value, path):
    for step in map(str, path):
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdigit() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def has_content(value):
    if isinstance(value, dict | list):
        return any(map(has_content, value.values() if isinstance(value, dict) else value))
    return value is not None


def shift(time, months, seconds):
    year, month = divmod(time.year * 12 + time.month - 1 + months, 12)
    first = time.replace(year=year, month=month + 1, day=1)
    return first + timedelta(days=time.day - 1, seconds=seconds)


def literal(value):
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, datetime):
        return f"ISO '{value.isoformat()}'"
    return json.dumps(value, ensure_ascii=False)


class Subject:
    """A field or a path. `like` names the scalar field whose type it has."""

    def __init__(self, name, path=(), like=None):
        self.name, self.path, self.like = name, path, like or name
        self.text = name + "".join(f"[{literal(step)}]" for step in path)

    def read(self, row):
        return walk(row[self.name], self.path)

    def cast(self, constant):
        return {"f32": float32, "f64": float}.get(self.like, lambda value: value)(constant)


class Generator:
    def __init__(self, seed, row_count):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.rows = [self.row(number) for number in range(row_count)]

    def several(self, make, most):
        return [make() for _ in range(self.random.randint(0, most))]

    def integer(self, bits=64):
        value = self.pick(EDGES) if self.random.random() < 0.3 else self.random.randint(-4, 4)
        return max(-(2 ** (bits - 1)), min(value, 2 ** (bits - 1) - 1))

    def string(self):
        return "".join(self.several(lambda: self.pick(LETTERS), self.pick([1, 2, 3, 12])))

    def time(self):
        year, month = self.pick([1900, 1969, 2023, 2024]), self.pick([1, 2, 3, 12])
        day = self.pick([1, calendar.monthrange(year, month)[1]])
        return datetime(year, month, day, microsecond=self.pick([0, 0, 1]), tzinfo=UTC)

    def scalar(self):
        return self.constant(self.pick(["i64", "i64", "f64", "s", "b"]))

    def constant(self, like):
        kind = TYPES[like]
        if kind == "JSON":
            return self.scalar() if self.random.random() < 0.8 else self.several(self.scalar, 1)
        if kind in ("Float", "Double"):
            return self.pick([self.pick(REALS), self.integer()])
        if kind == "Bool":
            return self.pick([True, False])
        return {"VarChar": self.string, "Timestamptz": self.time}.get(kind, self.integer)()

    def document(self, depth):
        shape = self.pick(["scalar", "scalar", "list", "list", "object", "null"]) if depth else ""
        if shape == "list":
            return self.several(lambda: self.document(depth - 1), 3)
        if shape == "object":
            return {key: self.document(depth - 1) for key in self.random.sample(KEYS, 2)}
        return None if shape == "null" else self.scalar()

    def stored(self, name):
        if name in ARRAYS:
            return self.several(lambda: self.stored(ARRAYS[name]), 4)
        if name == "j":
            return {key: self.document(2) for key in self.random.sample(KEYS, 4)}
        if name in INTEGER_BITS:
            return self.integer(INTEGER_BITS[name])
        if name in ("f32", "f64") and self.random.random() < 0.05:
            return self.pick([math.nan, math.inf, -math.inf])
        return Subject(name).cast(self.constant(name))

    def row(self, number):
        names = [*TYPES, *ARRAYS]
        row = {name: None if self.random.random() < 0.15 else self.stored(name) for name in names}
        return {**row, "id": number - 5}

    def encode(self, name, value):
        if value is None:
            return None
        if name == "j":
            layout = self.pick([{"separators": (",", ":")}, {}, {"indent": 1}])
            return json.dumps(value, ensure_ascii=self.pick([True, False]), **layout)
        if isinstance(value, list):
            return [self.encode(name, item) for item in value]
        if isinstance(value, datetime):
            return (value - EPOCH) // timedelta(microseconds=1)
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    def fields(self):
        def column(name, type_name, **options):
            return field(
                name, type_name, (self.encode(name, r[name]) for r in self.rows), **options
            )

        return [column(name, kind, primary=name == "id") for name, kind in TYPES.items()] + [
            column(name, "Array", element=TYPES[like]) for name, like in ARRAYS.items()
        ]

    def json_subject(self):
        return Subject("j", [self.pick(KEYS), *self.several(lambda: self.pick([0, 1, "k"]), 1)])

    def subject(self, *types):
        subjects = [Subject(name) for name in TYPES if name != "j"]
        subjects += [Subject(name, [self.pick([0, 2])], like) for name, like in ARRAYS.items()]
        subjects += [self.json_subject() for _ in range(5)]
        return self.pick([s for s in subjects if TYPES[s.like].startswith(types or "")])

    def against(self, text, read, constant, cast=lambda value: value):
        op = self.pick(COMPARISONS[:2] if isinstance(constant, bool | list) else COMPARISONS)
        forms = [f"{text} {op} {literal(constant)}", f"{literal(constant)} {MIRRORED[op]} {text}"]
        return self.pick(forms), lambda row: compare(read(row), op, cast(constant))

    def comparison(self, subject=None):
        subject = subject or self.subject()
        return self.against(subject.text, subject.read, self.constant(subject.like), subject.cast)

    def chain(self):
        subject = self.subject("Int", "Float", "Double", "VarChar", "JSON")
        like = self.pick(["f64", "s"]) if subject.like == "j" else subject.like
        low, high = sorted(self.constant(like) for _ in range(2))
        first, second = (self.pick(["<", "<="]) if low < high else "<=" for _ in range(2))
        forms = [
            f"{literal(low)} {first} {subject.text} {second} {literal(high)}",
            f"{literal(high)} {MIRRORED[second]} {subject.text} {MIRRORED[first]} {literal(low)}",
        ]
        bounds = [(MIRRORED[first], subject.cast(low)), (second, subject.cast(high))]
        return self.pick(forms), lambda row: both(compare(subject.read(row), *b) for b in bounds)

    def membership(self, subject=None):
        subject = subject or self.subject("Int", "Float", "Double", "VarChar", "Bool", "JSON")
        items = self.several(lambda: self.constant(subject.like), self.pick([2, 9]))
        op, finish = self.pick([("in", lambda truth: truth), ("not in", negate)])

        def meaning(row):
            value = subject.read(row)
            if value is None or isinstance(value, dict):
                return None
            return finish(either(compare(value, "==", subject.cast(item)) for item in items))

        return f"{subject.text} {op} {literal(items)}", meaning

    def arithmetic(self):
        subject = self.subject("Int", "Float", "Double", "JSON")
        like = self.pick(["i64", "f64"]) if subject.like == "j" else subject.like
        op = self.pick(
            ["+", "-", "*", "/"] + ["%", "&", "|", "^", "<<", ">>"] * (like in INTEGER_BITS)
        )
        operand = self.pick([0, 1, 63]) if op in ("<<", ">>") else self.constant(like) or 3
        parts = [subject.text, op, literal(operand)]
        if op in "+*" and self.random.random() < 0.5:
            parts.reverse()

        def read(row):
            result = compute(subject.read(row), op, subject.cast(operand))
            return None if result is None else subject.cast(result)

        return self.against(f"({' '.join(parts)})", read, self.constant(like), subject.cast)

    def two_fields(self):
        numbers = [*INTEGER_BITS, "f32", "f64"]
        names = self.pick([numbers, numbers, numbers, ["s", "s2"], ["b", "b2"], ["t", "t2"]])
        a, b = self.random.sample(names, 2)
        op = self.pick(COMPARISONS[:2] if "b" in names else COMPARISONS)
        return f"{a} {op} {b}", lambda row: compare(row[a], op, row[b])

    def pattern(self):
        subject = self.subject("VarChar", "JSON")
        if self.random.random() < 0.7:
            quoted = [("\\" * (c in "%_\\") + c, re.escape(c)) for c in LETTERS]
            parts = self.several(lambda: self.pick([("%", ".*"), ("_", "."), self.pick(quoted)]), 6)
            op, text = "like", "".join(part for part, _ in parts)
            matches = re.compile("".join(part for _, part in parts), re.DOTALL).fullmatch
        else:
            atoms = ["a", "é", ".", "[^a漢]", "[]b]", r"\w", r"\S", r"\\", "(a|😀)", "(?i:b)"]
            repeats = ["", "", "*", "+?", "{2}", "{1,2}"]
            text = self.pick(["", "^"])
            text += "".join(self.several(lambda: self.pick(atoms) + self.pick(repeats), 3))
            end = self.pick([("", ""), ("$", r"\Z")])
            matches = re.compile(text + end[1], re.DOTALL | re.ASCII).search
            op, text = self.pick(["=~", "!~"]), text + end[0]

        def meaning(row):
            value = subject.read(row)
            return bool(matches(value)) != (op == "!~") if isinstance(value, str) else None

        return f"{subject.text} {op} {literal(text)}", meaning

    def null_test(self):
        subject = self.pick([self.subject(), self.subject(), Subject("ints")])
        forms = [(f"{subject.text} is null", False), (f"{subject.text} is not null", True)]
        text, present = self.pick(
            forms + [(f"exists {subject.text}", True)] * (subject.like == "j")
        )
        is_there = has_content if subject.like == "j" else lambda value: value is not None
        return text, lambda row: is_there(subject.read(row)) == present

    def list_test(self):
        name = self.pick(list(ARRAYS))
        subject = self.pick([Subject(name, like=ARRAYS[name]), self.json_subject()])
        items = self.several(lambda: self.constant(subject.like), 3)

        def over_list(function):
            return lambda row: function(v) if isinstance(v := subject.read(row), list) else None

        form = self.pick(["length", "equals", "", "_any", "_all"])
        if form == "length":
            return self.against(f"array_length({subject.text})", over_list(len), len(items))
        if form == "equals":
            return self.against(
                subject.text, subject.read, items, lambda v: [*map(subject.cast, v)]
            )
        if not form:
            items = [self.constant(subject.like)]
        combine = all if form == "_all" else any
        function = f"{self.pick(['array', 'json'])}_contains{form}"
        return f"{function}({subject.text}, {literal(items if form else items[0])})", over_list(
            lambda held: combine(any(same(h, subject.cast(i)) for h in held) for i in items)
        )

    def interval(self):
        years, months, days, hours = (self.pick([0, 0, 1, 13]) for _ in range(4))
        op, sign = self.pick([("+", 1), ("-", -1)])
        amount = (sign * (12 * years + months), sign * 3600 * (24 * days + hours))
        text = f"t {op} INTERVAL 'P{years}Y{months}M{days}DT{hours}H'"
        constant = shift(self.time(), *amount)
        return self.against(text, lambda row: row["t"] and shift(row["t"], *amount), constant)

    def joined(self, parts):
        word, combine = self.pick([("and", both), ("&&", both), ("or", either), ("OR", either)])
        text = f" {word} ".join(text for text, _ in parts)
        return f"({text})", lambda row: combine(meaning(row) for _, meaning in parts)

    def run_on_one_subject(self):
        subject = self.subject("Int", "Double", "VarChar", "Bool", "JSON")
        return self.joined(
            [self.pick([self.comparison, self.membership])(subject) for _ in range(3)]
        )

    def filter(self, depth):
        if depth:
            count = self.pick([2, 3])
            text, meaning = self.joined(
                [self.filter(self.random.randrange(depth)) for _ in range(count)]
            )
        else:
            makers = [
                self.comparison,
                self.chain,
                self.membership,
                self.arithmetic,
                self.two_fields,
            ]
            makers += [self.pattern, self.null_test, self.list_test, self.run_on_one_subject]
            text, meaning = self.pick([*makers, *makers, self.interval])()
        if self.random.random() < 0.3:
            return f"not ({text})", lambda row: negate(meaning(row))
        return text, meaning
