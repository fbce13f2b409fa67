"""JSON that any parser reads."""

import json
import math
from typing import Any


def json_ready(value: Any) -> Any:
    """Arrays become lists, NaN becomes null, and infinities become "inf" and "-inf"."""
    if isinstance(value, dict):
        return {key: json_ready(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_ready(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return json_ready(value.tolist()) if hasattr(value, "tolist") else value


def to_json(document: Any) -> str:
    """One line for each key of the document, and for each item of its lists."""

    def entry(value: Any) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n  " + ",\n  ".join(map(dump, value)) + "\n ]"
        return dump(value)

    dump = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode
    return "{\n" + ",\n".join(f" {dump(k)}: {entry(v)}" for k, v in document.items()) + "\n}\n"
