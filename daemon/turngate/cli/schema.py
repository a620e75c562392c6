"""`turngate schema`: prints the protocol's JSON Schema."""

import argparse
import json

from turngate_protocol.schema import protocol_schema


def main(args: argparse.Namespace) -> int:
    print(json.dumps(protocol_schema(), indent=2), file=args.stdout)
    return 0
