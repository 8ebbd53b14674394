#!/usr/bin/env bash
# Installs from the packaged crate and from the last commit, and runs each binary in an empty folder.
set -euo pipefail
cd "$(dirname "$0")/.."
project=$PWD
work=$(mktemp -d)
# Installing leaves its own binary in target/release, and a build puts the usual one back.
trap 'rm -rf "$work"; cargo build --quiet --release --locked' EXIT

try() {
  local name=$1
  shift
  # Each copy of the crate is compiled afresh. What is tried is its files, so it need not be fast.
  cargo install --quiet --locked --config profile.release.package.fidcheck.opt-level=0 \
    --target-dir "$project/target" --root "$work/$name" "$@"
  mkdir "$work/empty-$name"
  (cd "$work/empty-$name" && "$work/$name/bin/fidcheck" check correlation --at 0.5 | tail -n 1)
}

cargo package --quiet --locked --no-verify --allow-dirty
tar -xzf target/package/fidcheck-*.crate -C "$work"
try crate --path "$work"/fidcheck-*
try git --git "file://$project" --rev "$(git rev-parse HEAD)"
