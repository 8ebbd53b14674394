#!/usr/bin/env bash
# Installs from the packaged crate and from the last commit, and runs each binary in an empty folder.
set -euo pipefail
cd "$(dirname "$0")/.."
project=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

try() {
  local name=$1
  shift
  cargo install --quiet --locked --target-dir "$project/target" --root "$work/$name" "$@"
  mkdir "$work/empty-$name"
  (cd "$work/empty-$name" && "$work/$name/bin/fidcheck" check correlation | tail -n 1)
}

cargo package --quiet --locked --no-verify --allow-dirty
tar -xzf target/package/fidcheck-*.crate -C "$work"
try crate --path "$work"/fidcheck-*
try git --git "file://$project" --rev "$(git rev-parse HEAD)"
