"""Self-signed certificates for 127.0.0.1."""

import subprocess


def certificate(folder, name, *more):
    files = folder / f"{name}.crt", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run(
        [*command.split(), *options, *(more or ["-nodes"])], check=True, capture_output=True
    )
    return files
