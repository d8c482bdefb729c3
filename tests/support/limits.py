"""Runs the program on input past its limits, with little memory and processor time."""

import json
import os
import struct
import subprocess
import zlib

from support.paths import MTABLE, SANITIZED

MIB, GIB = 2**20, 2**30
CPU_SECONDS = 30 if SANITIZED else 3  # The aim is one; a busy machine must not fail the test.


def assert_refused(cause, *arguments, memory=GIB, env=None):
    cap = [] if SANITIZED else [f"--data={memory}"]  # A sanitizer reserves terabytes.
    command = ["prlimit", f"--cpu={CPU_SECONDS}", *cap, MTABLE, *map(str, arguments)]
    threads = [] if "--threads" in arguments else ["--threads", "2"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *threads], text=True, env=env, **pipes) as process:
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    print(f"CPU {usage.ru_utime + usage.ru_stime:.2f} s")
    assert os.waitstatus_to_exitcode(status) == 2, message
    assert cause in message


def sparse_file(path, size, end=b""):
    with path.open("wb") as out:
        out.seek(size - len(end))
        out.write(end)
        out.truncate(size)
    return path


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def deflated(unit, mebibytes, head=b"", tail=b""):
    """One MiB is compressed, and repeated."""
    packer = zlib.compressobj(wbits=-15)
    start = packer.compress(head) + packer.flush(zlib.Z_FULL_FLUSH)
    block = packer.compress(unit * (MIB // len(unit))) + packer.flush(zlib.Z_FULL_FLUSH)
    return start + block * mebibytes + packer.compress(tail) + packer.flush()


def gzipped(unit, mebibytes, head=b"", tail=b""):
    checksum, block = zlib.crc32(head), unit * (MIB // len(unit))
    for _ in range(mebibytes):
        checksum = zlib.crc32(block, checksum)
    size = len(head) + len(block) * mebibytes + len(tail)
    trailer = struct.pack("<II", zlib.crc32(tail, checksum), size)
    return b"\x1f\x8b\x08" + bytes(7) + deflated(unit, mebibytes, head, tail) + trailer
