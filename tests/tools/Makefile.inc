# Each script runs from the top of the build tree. The others need hosts or a device, so only
# contrib/check runs them.
TESTS += tests/tools/bench_test.sh
TESTS += tests/tools/examples_test.sh
TESTS += tests/tools/install_test.sh
TESTS += tests/tools/manual_test.sh
TESTS += tests/tools/wrappers_test.sh
EXTRA_DIST += tests/tools

installcheck-local:
	$(srcdir)/tests/tools/installed.sh '$(DESTDIR)$(prefix)'
