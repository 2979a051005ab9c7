"""Starts examples/Shop.hs, which leaks, and asks heapwright why."""

import subprocess

from tests.harness import build, product
from tests.harness.process import Target


def show(remark: str, *arguments: object) -> None:
    print(f"\n# {remark}\n$ heapwright", *arguments, flush=True)
    subprocess.run(product.command(*arguments), check=True)


def main() -> None:
    print("# Starting examples/Shop.hs: optimised, stripped, and not built for profiling.", flush=True)
    with Target(build.haskell(build.ROOT / "examples/Shop.hs", "-optl-s")) as shop:
        shop.expect("ready")
        show("What fills its memory?", shop.pid)
        show("What keeps the sessions? A Map that nothing is ever deleted from.", "why", shop.pid, "Session")
        show("And the thunks? A sum that nothing forces.", "why", shop.pid, "THUNK", "--limit", 2)


if __name__ == "__main__":
    main()
