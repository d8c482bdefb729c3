"""A snapshot in MinIO, behind a proxy of its own."""

import json
import os

from support.common import output
from support.server import index_and_load, refresh, schema_for
from support.stores import KEY_ID, REGION, SECRET

ROLE = "arn:aws:iam::123456789012:role/reader"
KEYS = {"access_key_id": KEY_ID, "access_key_value": SECRET}


def spec(**extfs):
    return json.dumps({"format": "milvus-table", "extfs": extfs})


class Remote:
    def __init__(self, minio, proxy, cache, bucket, snapshot, public=False):
        self.minio, self.proxy, self.cache, self.local = minio, proxy, cache, bucket
        self.bucket = minio.upload(bucket.folder, public=public)
        self.key = self.key_of(snapshot)
        self.source = f"s3://{self.bucket}/{self.key}"
        self.client_source = f"minio://{proxy.host}/{self.bucket}/{self.key}"
        self.allow = ["--allow", f"{proxy.url}/{self.bucket}"]

    def key_of(self, path):
        return str(path.relative_to(self.local.folder))

    def env(self, keys=True, **more):
        """The usual variables of an AWS user. A value of None unsets one."""
        variables = {
            **os.environ,
            "AWS_ENDPOINT_URL": self.proxy.url,
            "AWS_REGION": REGION,
            "MTABLE_CACHE_DIR": str(self.cache),
            **({"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET} if keys else {}),
            **more,
        }
        return {name: str(value) for name, value in variables.items() if value is not None}

    def count(self, *arguments, **variables):
        return int(output("count", self.source, *arguments, env=self.env(**variables)))

    def declare(self, client, name, virtual=False, **extfs):
        settings = spec(**{"region": REGION, **(extfs or KEYS)})
        schema = schema_for(self.client_source, self.local.fields, virtual, spec=settings)
        client.create_collection(name, schema=schema)

    def open(self, client, name, virtual=False, **extfs):
        self.declare(client, name, virtual, **extfs)
        refresh(client, name)
        index_and_load(client, name)
