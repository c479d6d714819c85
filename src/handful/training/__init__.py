"""Everything that needs torch. What it makes is stored as ONNX and arrays, so predicting never comes here."""

from importlib.util import find_spec

from handful.errors import HandfulError


def require_training(feature: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", "onnx", "onnxscript"))):
        raise HandfulError(f"{feature} needs the [train] extra; in handful's folder, run: pip install '.[train]'")
