"""The whole model as one ONNX graph."""

from importlib.util import find_spec

from handful.errors import HandfulError

try:
    _installed = all(map(find_spec, ("onnx", "onnxruntime")))
except ImportError:
    _installed = False
if not _installed:
    raise HandfulError("exporting to ONNX needs onnx and ONNX Runtime; run: pip install 'handful[export]'")

from handful.exporting.to_onnx.assembly import Onnx

__all__ = ["Onnx"]
