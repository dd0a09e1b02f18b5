#!/usr/bin/env bash
# Follows docs/tutorial.md, on test hosts h1 and h2.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

# follow LANGUAGE: for the Markdown block in ./block. One without a language has lines of the last
# commands' output, in which three dots stand for anything.
follow() {
  local line
  case $1 in
    c) cp block "$(sed -n '1s,^// ,,p' block)" ;;
    diff) patch --quiet --fuzz=0 <block ;;
    sh) succeeds bash -e block ;;
    '') while read -r line; do expect_lines 1 "${line//.../.*}"; done <block ;;
    *) fail "the tutorial has a block of $1" ;;
  esac
}

test_every_step_does_what_it_says() {
  local line language steps=0 inside=false
  while IFS= read -r line; do
    if [[ $line != '```'* ]]; then
      ! $inside || printf '%s\n' "$line" >>block
    elif $inside; then
      follow "$language"
      inside=false steps=$((steps + 1))
    else
      inside=true language=${line#'```'}
      : >block
    fi
  done <"$source_dir/docs/tutorial.md"
  ((steps > 10)) || fail "the tutorial has only $steps blocks"
}

run_tests Tutorial
