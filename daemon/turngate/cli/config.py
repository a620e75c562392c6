"""`turngate config`: the rows that a turn in this directory would get."""

import argparse
import asyncio
import functools
import sys

import yaml

from turngate.cli.launch import find_home, make_launch
from turngate.cli.masking import masked
from turngate.cli.terminal import literal
from turngate.kernel.profiles import compose
from turngate.kernel.settings import merge
from turngate.kernel.tree import Mount, Tree
from turngate_protocol.base import Json


def main(args: argparse.Namespace) -> int:
    rows = [_describe(mount) for mount in asyncio.run(_mount(args))]
    text = yaml.safe_dump(rows, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    for line in text.splitlines():
        print(literal(line), file=args.stdout)
    return 0


async def _mount(args: argparse.Namespace) -> list[Mount]:
    """Only mounting shows whether a plugin fails, or waits for a service."""
    home, launch = find_home(), make_launch(args)
    composition = compose(home, launch, launch.cwd)
    for notice in composition.notices:
        print(literal(notice), file=sys.stderr)
    tree = Tree(home, launch, launch.cwd, composition)
    try:
        tree.check()
        return tree.mounts
    finally:
        await tree.ctx.unload()


def _describe(mount: Mount) -> Json:
    row, config = mount.row, mount.config
    shown: Json = {"id": row.id, "name": row.name, "layer": row.layer}
    if row.disabled:
        shown["disabled"] = True
        config = functools.reduce(merge, (each for _, each in row.configs), config)
    if config:
        shown["config"] = masked(config)
    if any(layer != row.layer for layer, _ in row.configs):
        shown["setBy"] = {
            key: [layer for layer, each in row.configs if key in each] for key in config
        }
    return shown
