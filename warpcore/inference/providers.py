"""Choosing ONNX Runtime's execution providers, and saying what really runs each network."""

import collections
import json
import logging
import os
from typing import Any

from pydantic import TypeAdapter

from warpcore.errors import InputError

VARIABLE = "WARPCORE_PROVIDERS"
"""Read from the environment alone, since a process loads each network once for all its galleries."""

_SUFFIX = "ExecutionProvider"
_CPU = f"CPU{_SUFFIX}"
_DEFAULTS: dict[str, dict[str, Any]] = {
    # Left alone, OpenVINO takes every core and, on some processors, computes in 16 bits.
    "openvino": {
        "load_config": json.dumps({"CPU": {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}})
    },
}
_log = logging.getLogger("warpcore.networks")


def chosen() -> dict[str, dict[str, Any]]:
    """Return the options of each provider that the user chose, the preferred first, by its short name."""
    text = os.environ.get(VARIABLE, "").strip()
    given: dict[str, dict[str, Any]] = {name: {} for name in text.replace(",", " ").split()}
    if text.startswith(("{", "[")):
        try:
            given = TypeAdapter(dict[str, dict[str, Any]]).validate_json(text)
        except ValueError:
            raise _invalid('give names with commas between, or JSON as {"cuda": {"device_id": 1}}.') from None
    return {_short(name): options for name, options in given.items()}


def open_session(content: bytes, name: str) -> Any:
    """Return an ONNX Runtime session for a network, on the chosen providers and else on the processor."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported it before warpcore
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # callers spread work over the cores
    options.log_severity_level = 4
    # Weights that are stored in 8 bits then become floats once, and not at each run.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    if not (wanted := _installed(onnxruntime.get_available_providers())):
        session = onnxruntime.InferenceSession(content, options, [_CPU], enable_fallback=False)
        announce(name, _CPU)
        return session
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    try:
        session = onnxruntime.InferenceSession(content, options, wanted, enable_fallback=False)
    except Exception as error:
        onnxruntime.InferenceSession(content, options, [_CPU], enable_fallback=False)  # is it the file?
        raise _invalid(f"{name} does not start on them. {' '.join(str(error).split())[:400]}") from None
    shares = _shares(session)
    announce(name, " and ".join(runner + share for runner, share in shares.items()))
    if (preferred := wanted[0][0]) not in shares:
        cause = "can run no part of it" if preferred in session.get_providers() else "did not start"
        _log.warning(f"{name} does not run on {preferred}, which {cause}.")
    return session


def _shares(session: Any) -> dict[str, str]:
    """Return the providers that run a part of a network, and how much."""
    if not hasattr(session, "get_provider_graph_assignment_info"):  # before ONNX Runtime 1.24
        return dict.fromkeys(session.get_providers(), "")
    counts = collections.Counter[str]()
    for part in session.get_provider_graph_assignment_info():
        counts[part.ep_name] += len(part.get_nodes())
    return {runner: f" ({count} of {counts.total()} operations)" for runner, count in counts.items()}


def use_opencv(name: str) -> None:
    """Say that OpenCV runs a network, unless the user chose something else."""
    if chosen():
        raise _invalid("ONNX Runtime is not installed here.")
    announce(name, "OpenCV")


def announce(name: str, runner: str) -> None:
    """Log what runs a network."""
    _log.info(f"{name} runs on {runner}.")


def _installed(available: list[str]) -> list[tuple[str, dict[str, Any]]]:
    full = {_short(name): name for name in available if _short(name) != "azure"}  # that one calls a cloud
    if missing := [name for name in chosen() if name not in full]:
        raise _invalid(
            f"this build of ONNX Runtime has no provider {missing[0][:64]}, only {', '.join(full)}. "
            "Install one that has in its place, such as onnxruntime-gpu or onnxruntime-openvino."
        )
    return [(full[name], _DEFAULTS.get(name, {}) | options) for name, options in chosen().items()]


def _short(name: str) -> str:
    return name.lower().removesuffix(_SUFFIX.lower())


def _invalid(reason: str) -> InputError:
    return InputError("invalid_setting", f"{VARIABLE}: {reason}")
