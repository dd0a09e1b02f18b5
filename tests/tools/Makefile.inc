# Each script runs from the top of the build tree. The others need hosts or a device, so only
# contrib/check runs them.
TESTS += tests/tools/install_test.sh
TESTS += tests/tools/programs_test.sh
TESTS += tests/tools/wrappers_test.sh
EXTRA_DIST += tests/tools

# For contrib/check. The flags must be those with which Libtool compiles the library.