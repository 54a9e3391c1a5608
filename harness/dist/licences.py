"""Prints the licence of each crate that is linked into lockstorm. Run it in the checkout."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

NOTICES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")
TARGETS = ("x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def main() -> None:
    targets = [f"--target={target}" for target in TARGETS]
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", *targets)
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    platforms = [f"--filter-platform={target}" for target in TARGETS]
    crates_by_text: defaultdict[str, list[str]] = defaultdict(list)
    print("lockstorm contains Rust's standard library (MIT OR Apache-2.0) and these crates.\n")
    for crate in json.loads(cargo("metadata", "--format-version=1", *platforms))["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        if name in linked and crate["source"]:
            print(f"{name}: {crate['license']}. {', '.join(crate['authors'])}".rstrip())
            for path in sorted(Path(crate["manifest_path"]).parent.rglob("*")):
                if path.is_file() and path.name.upper().startswith(NOTICES):
                    crates_by_text[path.read_text(errors="replace").strip()].append(name)
    for text, names in crates_by_text.items():
        print(f"\n{'=' * 80}\n{', '.join(dict.fromkeys(names))}\n\n{text}")


if __name__ == "__main__":
    main()
