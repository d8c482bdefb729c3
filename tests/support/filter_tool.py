"""Runs filters through tests/tools/filter/run_filters.c."""

import json
import subprocess
from dataclasses import dataclass

from support.paths import tool

PARAMETER_ERROR = 1100


@dataclass
class Answer:
    rows: list | None = None
    keys: list | None = None
    code: int = 0
    error: str = ""


def field(name, type_name, values, **options):
    """A column. Options are element, primary and dynamic."""
    return {"name": name, "type": type_name, "values": list(values), **options}


def run_filters(fields, requests):
    """Answers each request: a filter, or a dict of filter, templates and timezone."""
    requests = [{"filter": r} if isinstance(r, str) else r for r in requests]
    lines = [json.dumps(line, ensure_ascii=False) for line in [{"fields": fields}, *requests]]
    done = subprocess.run(
        [tool("run_filters")], input="\n".join(lines).encode(), capture_output=True, timeout=120
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    answers = [Answer(**json.loads(line)) for line in done.stdout.splitlines()]
    assert len(answers) == len(requests)
    for answer in answers:
        if answer.rows is not None:
            answer.rows = [row for row, digit in enumerate(answer.rows) if digit == "1"]
    return answers


def check_cases(fields, cases):
    """Each case is a request, and the matching rows counted from 1 or a part of the error."""
    wrong = []
    answers = run_filters(fields, [request for request, _ in cases])
    for (request, expected), answer in zip(cases, answers, strict=True):
        got = answer.error or [row + 1 for row in answer.rows]
        if isinstance(expected, str):
            right = answer.code == PARAMETER_ERROR and expected in answer.error
        else:
            right = got == list(expected)
        if not right:
            wrong.append(f"{str(request)[:200]}: expected {expected!r}, got {got!r}")
    assert not wrong, "\n".join(wrong[:20])
