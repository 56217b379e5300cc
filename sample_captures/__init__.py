"""The bundled samples, installed as preddbg.sample_captures."""
