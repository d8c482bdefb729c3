"""A client of the REST routes."""

import json

from support.common import FIELDS
from support.peers import rest
from support.processes import wait_until
from support.server import SPEC

JOBS = "jobs/external_collection"


class Rest:
    """Posts bodies, with the keys that it was made with added to each."""

    def __init__(self, server, headers=None, **keys):
        self.server, self.headers, self.keys = server, headers or {}, keys

    def on(self, name, **headers):
        return Rest(self.server, self.headers | headers, collectionName=name)

    def post(self, route, content):
        return rest(self.server.address, route, content, **self.headers)

    def reply(self, route, **keys):
        return self.post(route, json.dumps(self.keys | keys).encode())

    def __call__(self, route, **keys):
        reply = self.reply(route, **keys)
        assert reply["code"] == 0, reply
        return reply["data"]

    def refuses(self, code, fragment, route, **keys):
        reply = self.reply(route, **keys)
        assert reply["code"] == code and fragment in reply["message"], reply

    def hits(self, route="entities/search", **keys):
        """A list for each query."""
        reply = self.reply(route, **keys)
        assert reply["code"] == 0, reply
        assert sum(reply["topks"]) == len(reply["data"])
        flat = iter(reply["data"])
        return [[next(flat) for _ in range(count)] for count in reply["topks"]]

    def refresh(self, **keys):
        job_id = self(f"{JOBS}/refresh", **keys)["jobId"]
        wait_until(lambda: self(f"{JOBS}/describe", jobId=job_id)["endTime"])
        return self(f"{JOBS}/describe", jobId=job_id)

    def open(self, schema, metrics):
        indexes = [{"fieldName": field, "metricType": m} for field, m in metrics.items()]
        self("collections/create", schema=schema)
        assert self.refresh()["state"] == "RefreshCompleted"
        self("indexes/create", indexParams=indexes)
        self.load()

    def load(self):
        self("collections/load")
        wait_until(lambda: self("collections/get_load_state")["loadState"] == "LoadStateLoaded")


def declared(field, virtual=False):
    return {
        "fieldName": field.name,
        "dataType": field.type,
        "elementDataType": field.element,
        "externalField": field.name,
        "isPrimary": field.primary and not virtual,
        "nullable": field.nullable,
        "elementTypeParams": field.params,
    }


def schema_of(source, fields=FIELDS, virtual=False):
    fields = [declared(field, virtual) for field in fields]
    return {"fields": fields, "externalSource": str(source), "externalSpec": SPEC}
