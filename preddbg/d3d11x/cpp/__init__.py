"""As much of C++ as pasted engine code needs: the preprocessor, the parser and the evaluator."""
