#!/usr/bin/env bash
# Lints, format-checks and type-checks the JavaScript and CSS in the current folder, and installs
# its tools there. The arguments are further packages whose types the sources use.
set -euo pipefail
shopt -s nullglob

npm install --silent --no-save @biomejs/biome@2.6.12 typescript@7.1.2 @types/node@20.19.9 "$@"
# The skipped rule compares selectors that never match the same element.
npx biome ci --colors=off --error-on-warnings --indent-style=space --line-width=100 \
  --skip=style/noDescendingSpecificity ./*.{js,mjs,css}
npx tsc --noEmit --strict --allowJs --checkJs --skipLibCheck --module nodenext \
  --target es2022 --types node ./*.{js,mjs}
