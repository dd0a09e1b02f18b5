# report.html in Chromium, on request: contrib/check browser
EXTRA_PROGRAMS += tests/browser/large_report
tests_browser_large_report_SOURCES = tests/browser/large_report.cpp
tests_browser_large_report_LDADD = libinternal.la $(internal_libs)
EXTRA_DIST += tests/browser/chromium.py
EXTRA_DIST += tests/browser/report_test.py
