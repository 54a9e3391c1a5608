#!/usr/bin/env bash
# Writes a wheel and an archive for each processor into target/dist, with their checksums.
# The argument is the cargo profile.
set -euo pipefail
cd "$(dirname "$0")/../.."

profile=$1
checkout=$PWD
out="$checkout/target/dist"
files="$checkout/target/dist-files"
share="$files/wheel/data/share"
export PATH="$checkout/target/tools/dist/venv/bin:$checkout/target/tools/dist/bin:$PATH"
export CARGO_TARGET_DIR="$checkout/target/dist-build"

# zig links against glibc 2.17, and maturin checks that nothing newer is needed.
wheel() {
  (cd "$files" && maturin build --locked --zig --strip --compatibility manylinux2014 \
    --profile "$profile" --target "$1-unknown-linux-gnu" --out "$out")
}

program() {
  echo "$CARGO_TARGET_DIR/$1-unknown-linux-gnu/${profile/#dev/debug}/lockstorm"
}

rm -rf "$out" "$files"
mkdir -p "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
cp harness/dist/pyproject.toml LICENSE-* "$files"
python3 harness/dist/licences.py >"$files/LICENSE-THIRD-PARTY"

# The program writes its own completions, so this machine's is built first.
wheel "$(uname -m)"
native=$(program "$(uname -m)")
"$native" completions bash >"$share/bash-completion/completions/lockstorm"
"$native" completions zsh >"$share/zsh/site-functions/_lockstorm"
"$native" completions fish >"$share/fish/vendor_completions.d/lockstorm.fish"
mkdir -p "$share/doc/lockstorm"
cp "$files"/LICENSE-* "$share/doc/lockstorm"
# The manual, and the files that it links to.
git ls-files -z ':(glob)*.md' docs scenarios dashboards/{grafana,prometheus,stack.toml} \
  harness/{examples,lock/examples,kubernetes,Dockerfile} | xargs -0 cp --parents -t "$share/doc/lockstorm"

for processor in x86_64 aarch64; do
  wheel $processor
  install -D "$(program $processor)" "$files/archive/lockstorm/bin/lockstorm"
  cp -r "$share" "$files/archive/lockstorm"
  tar -czf "$out/lockstorm-$processor-linux.tar.gz" -C "$files/archive" \
    --sort=name --owner=0 --group=0 --mode=u+w,go=rX lockstorm
done

cd "$out"
sha256sum lockstorm-* | tee SHA256SUMS
