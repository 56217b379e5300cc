@rem Install what is needed, then start preddbg with these arguments.
@"%~dp0bootstrap.cmd" run %*
