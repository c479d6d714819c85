"""Everything that needs torch. What it makes is stored as ONNX and arrays, so predicting never comes here."""
