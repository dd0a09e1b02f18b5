# Each script runs from the top of the build tree. hosts_test.sh needs test-hosts, so only
# contrib/check runs it.
TESTS += tests/tools/install_test.sh
TESTS += tests/tools/programs_test.sh
TESTS += tests/tools/wrappers_test.sh
EXTRA_DIST += tests/tools
