"""Compile LLVM text for this CPU, remembering the machine code in memory and on disk."""

import contextlib
import ctypes
import functools
import hashlib
import os
import re
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from ruppert.version import __version__

_LOADED_KERNELS = 128
_compiling = threading.Lock()


@functools.cache
def _cpu() -> tuple[str, str]:
    """The CPU's name and features. Numba's variables choose another, as they do for Numba."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return name, os.environ.get("NUMBA_CPU_FEATURES", "")
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def best_width() -> int:
    """Lanes to a vector. Several registers' worth, so that their work overlaps."""
    return 32 if "+avx512f" in _cpu()[1] else 16 if "+avx2" in _cpu()[1] else 8


def _fits_one_section() -> bool:
    """Whether code and constants can be joined, as `_in_one_section` does.

    The loader maps each section by itself, and in a process that holds a few GB they can land over
    2 GB apart. With the small code model LLVM then aborts the process. The large one is safe, but
    up to 6% slower. Without FMA a kernel calls the C library, which needs a section of its own.
    """
    triple = llvm.get_process_triple()
    return triple.startswith("x86_64") and "linux" in triple and "+fma" in _cpu()[1].split(",")


def _target() -> tuple[str, dict[str, Any]]:
    triple = llvm.get_process_triple()
    if _fits_one_section():
        return triple, {"opt": 2, "reloc": "pic", "codemodel": "small"}
    reloc = "static" if triple.startswith("x86_64") else "default"
    return triple, {"opt": 2, "reloc": reloc, "codemodel": "jitdefault", "jit": True}


def _machine() -> Any:
    (name, features), (triple, options) = _cpu(), _target()
    return llvm.Target.from_triple(triple).create_target_machine(name, features, **options)


class Library:
    """Loaded machine code. Calls into it release the GIL."""

    def __init__(self, machine_code: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
        self._engine.finalize_object()

    def function(self, name: str, words: int) -> Callable[..., None]:
        """A function of so many addresses or integers. It is valid while this library lives."""
        prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * words)
        return prototype(self._engine.get_function_address(name))


def load(text: str) -> Library:
    with _compiling:
        return _load(text)


@functools.lru_cache(maxsize=_LOADED_KERNELS)
def _load(text: str) -> Library:
    identity = (text, _cpu(), _target(), llvmlite.__version__, __version__)
    key = hashlib.sha256(repr(identity).encode()).hexdigest()
    path = Path(os.environ.get("RUPPERT_CACHE") or platformdirs.user_cache_dir("ruppert")) / key
    # The cache only saves time: a damaged entry or a full disk means compiling again.
    with contextlib.suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(content[32:]).digest() == content[:32]:
            return Library(content[32:])
    machine_code = compile_text(text)
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        try:
            partial.write_bytes(hashlib.sha256(machine_code).digest() + machine_code)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return Library(machine_code)


def compile_text(text: str) -> bytes:
    machine, module = _machine(), llvm.parse_assembly(text)
    module.triple, module.data_layout = llvm.get_process_triple(), str(machine.target_data)
    module.verify()
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_loop_rotate_pass()
    passes.add_new_gvn_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # Source order already overlaps the registers of a wide vector, and LLVM's scheduler undoes it.
    llvm.set_option("", "-enable-misched=false")
    try:
        if _fits_one_section():
            module = _in_one_section(machine.emit_assembly(module))
        return bytes(machine.emit_object(module))
    finally:
        llvm.set_option("", "-enable-misched=true")  # The option is shared with Numba.


def _in_one_section(assembly: str) -> Any:
    """A module of this assembly, with its constants and cold code among the rest of the code."""
    joined = re.sub(r"^\s*\.section\s+\.(rodata|text).*$", ".text", assembly, flags=re.MULTILINE)
    quoted = joined.replace("\\", r"\5C").replace('"', r"\22")
    module = llvm.parse_assembly(f'module asm "{quoted}"')
    module.triple = llvm.get_process_triple()
    return module
