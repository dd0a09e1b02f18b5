#!/usr/bin/env bash
# Whether the manual still says what the product does.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

pages=$source_dir/docs/man

test_the_settings_are_those_of_the_table() {
  for page in docs/settings.md docs/man/transom.7; do
    "$build_dir/contrib/settings-manual" "$source_dir/$page" | diff "$source_dir/$page" - ||
      fail "$page is stale; run make settings-manual"
  done
}

# mentions PAGE WORD...
mentions() {
  local word
  (($# > 1)) || fail "there is nothing to look for in $1"
  for word in "${@:2}"; do
    grep -qF -- "${word//-/\\-}" "$pages/$1" || fail "$1 does not mention $word"
  done
}

test_every_option_is_on_its_commands_page() {
  for command in oshcc oshrun transom-bench transom-info; do
    succeeds "$command" --help
    # shellcheck disable=SC2046
    mentions "$command.1" $(grep -Eo -- '--[a-z:]+' output)
  done
}

test_every_extension_has_a_page() {
  local headers=("$source_dir"/include/shmemx{,_mpi}.h) name
  grep -Eho 'shmemx_\w+\(' "${headers[@]}" | tr -d '(' | while read -r name; do
    [[ -f $pages/$name.3 ]] || fail "$name has no page"
  done
  grep -Eho 'SHMEMX_[A-Z]+_\w+' "$source_dir/include/shmemx.h" | while read -r name; do
    grep -qrw "$name" "$pages" || fail "no page mentions $name"
  done
}

test_every_counter_is_described() {
  TRANSOM_STATS=1 succeeds oshrun -n 2 transom-bench --time 0.01 barrier
  # shellcheck disable=SC2046
  mentions shmemx_query_counter.3 $(grep -Eo '\w+=' output | tr -d =)
}

test_every_link_leads_somewhere() {
  local page target anchor
  for page in "$source_dir"/README.md "$source_dir"/docs/*.md; do
    while IFS='#' read -r target anchor; do
      target=${page%/*}/${target:-${page##*/}}
      [[ -e $target ]] || fail "$page links to $target"
      [[ -z $anchor ]] || grep -qiE "^#+ ${anchor//-/[^a-z0-9]+}\$" "$target" ||
        fail "$page links to $target#$anchor"
    done < <(grep -Eo '\]\([^):]+\)' "$page" | tr -d ']()')
  done
}

run_tests Manual
