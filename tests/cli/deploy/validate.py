"""Holds manifests to the schemas of two releases of Kubernetes, and prints their objects as JSON."""

import json
import sys
from pathlib import Path

import kubernetes_validate
import yaml

# The first with backoffLimitPerIndex switched on, and the newest.
RELEASES = ("1.29", "1.37")

objects = [one for name in sys.argv[1:] for one in yaml.safe_load_all(Path(name).read_text())]
for one in objects:
    for release in RELEASES:
        try:
            kubernetes_validate.validate(one, release, strict=True)
        except (kubernetes_validate.ValidationError, kubernetes_validate.SchemaNotFoundError) as error:
            sys.exit(f"{one['kind']} for Kubernetes {release}: {error.message}")
print(json.dumps(objects))
