"""D3D11.X scripts: pasted C++ is parsed, evaluated to a list of API calls, and lowered to PM4."""
