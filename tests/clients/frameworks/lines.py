"""The loop of a driver; tests/clients/drivers.py describes the lines."""

import asyncio
import inspect
import json
import sys
import traceback


async def answer_calls(driver):
    for line in sys.stdin:
        arguments = json.loads(line)
        try:
            result = getattr(driver, arguments.pop("call"))(**arguments)
            reply = {"result": await result if inspect.isawaitable(result) else result}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), flush=True)


def serve(driver):
    asyncio.run(answer_calls(driver))
