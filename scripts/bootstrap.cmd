@echo off
rem Find Python 3.11 or newer and hand over to bootstrap.py.
setlocal
set "found="
for %%P in (python py) do (
    %%P -c "import sys; sys.exit(sys.version_info < (3, 11))" >nul 2>&1 && set "found=%%P"
)
if not defined found (
    echo preddbg: Python 3.11 or newer is needed. Install it with: winget install Python.Python.3.13 1>&2
    exit /b 1
)
%found% "%~dp0bootstrap.py" %*
exit /b %errorlevel%
