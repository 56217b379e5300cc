"""The fault rules, one file for each family. They read the trace and never emulate."""
