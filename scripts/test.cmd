@rem Install what is needed, then run the tests on all cores. Any arguments go to pytest instead.
@"%~dp0bootstrap.cmd" test %*
