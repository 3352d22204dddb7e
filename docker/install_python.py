"""Put a Python from conda-forge in a folder, since Debian's is too old:  install_python.py VERSION FOLDER"""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(version: str, folder: str) -> None:
    wanted = [f"python {version}.*", "python-gil"]
    packages = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(packages, folder, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
