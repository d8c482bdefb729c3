"""Real object stores, started on loopback: MinIO and Azurite."""

import base64
import itertools
import json
import os
import shutil
from pathlib import Path
from typing import Any

import boto3
from azure.storage.blob import BlobServiceClient

from support.processes import Service

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
KEY_ID, SECRET, REGION = "testaccesskeyid", "test/secret+key0123", "eu-west-1"
ACCOUNT, ACCOUNT_KEY = "testaccount", base64.b64encode(b"the account's own key").decode()


def find_program(name: str) -> str | None:
    places = [TOOLS / "minio" / "bin", TOOLS / "azurite" / "node_modules" / ".bin"]
    return shutil.which(name, path=os.pathsep.join([*map(str, places), os.environ["PATH"]]))


def isolate_environment() -> None:
    """Nothing that is started may find the user's credentials or look beyond this machine."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        no_proxy="127.0.0.1,localhost",
    )


def files_under(folder: Path) -> dict[str, Path]:
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


class Store(Service):
    def __init__(self) -> None:
        super().__init__()
        self.names = (f"bucket{number}" for number in itertools.count())


class Minio(Store):
    def __init__(self, program: str, folder: Path) -> None:
        super().__init__()
        self.start(
            [program, "server", folder / "disk", "--address", self.address, "-S", folder / "certs"],
            {
                "MINIO_ROOT_USER": KEY_ID,
                "MINIO_ROOT_PASSWORD": SECRET,
                "MINIO_SITE_REGION": REGION,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_CALLHOME_ENABLE": "off",
                "MINIO_API_ODIRECT": "off",
            },
        )
        self.s3 = self.client("s3")

    def client(self, service: str) -> Any:
        return boto3.client(
            service,
            REGION,
            endpoint_url=self.url,
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
        )

    def upload(self, folder: Path, bucket: str = "", public: bool = False) -> str:
        """Into the named bucket, or a new one."""
        if not bucket:
            self.s3.create_bucket(Bucket=(bucket := next(self.names)))
        for key, path in files_under(folder).items():
            self.s3.put_object(Bucket=bucket, Key=key, Body=path.read_bytes())
        if public:
            rule = {
                "Effect": "Allow",
                "Principal": "*",
                "Action": ["s3:GetObject", "s3:ListBucket"],
                "Resource": [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"],
            }
            policy = {"Version": "2012-10-17", "Statement": [rule]}
            self.s3.put_bucket_policy(Bucket=bucket, Policy=json.dumps(policy))
        return bucket

    def session_keys(self) -> dict[str, Any]:
        role = "arn:aws:iam::123456789012:role/reader"
        keys: dict[str, Any] = self.client("sts").assume_role(RoleArn=role, RoleSessionName="test")
        return dict(keys["Credentials"])


class Azurite(Store):
    def __init__(self, program: str) -> None:
        super().__init__()
        flags = ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
        self.start(
            [program, "--blobHost", "127.0.0.1", "--blobPort", self.port, *flags],
            {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{ACCOUNT_KEY}"},
        )
        credential = {"account_name": ACCOUNT, "account_key": ACCOUNT_KEY}
        self.blobs = BlobServiceClient(f"{self.url}/{ACCOUNT}", credential)

    def upload(self, folder: Path) -> str:
        container = self.blobs.create_container(name := next(self.names))
        for key, path in files_under(folder).items():
            container.upload_blob(key, path.read_bytes())
        return name
