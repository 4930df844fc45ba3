"""PyTorch's side of a turn."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass
from typing import Any, Callable

import torch

from .sampling import sample
from .workloads import Workload


@dataclass(frozen=True)
class Precision:
    # Names in `torch`, where older versions lack some.
    operands: str
    product: str
    multiply: str
    least_capability: tuple[int, int]
    # For the root-mean-square error, relative. That of fp32 is too tight for tf32 to pass as it.
    tolerance: float


PRECISIONS = {
    "gemm/fp64": Precision("float64", "float64", "mm", (0, 0), 1e-12),
    "gemm/fp32": Precision("float32", "float32", "mm", (0, 0), 5e-5),
    "gemm/tf32": Precision("float32", "float32", "mm", (8, 0), 3e-3),
    "gemm/fp16": Precision("float16", "float16", "mm", (7, 0), 3e-3),
    "gemm/bf16": Precision("bfloat16", "bfloat16", "mm", (8, 0), 2e-2),
    "gemm/fp8": Precision("float8_e4m3fn", "bfloat16", "_scaled_mm", (8, 9), 2e-2),
    "gemm/int8": Precision("int8", "int32", "_int_mm", (7, 5), 0.0),
}


def uniform(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    if dtype == torch.int8:
        return torch.randint(-127, 128, shape, dtype=dtype, device=device)
    # fp8 has no generator of its own.
    drawn = torch.float64 if dtype == torch.float64 else torch.float32
    return torch.empty(shape, dtype=drawn, device=device).uniform_(-1, 1).to(dtype)


class Gemm:
    def __init__(self, workload: Workload, device: torch.device) -> None:
        torch.set_float32_matmul_precision("high" if workload.id == "gemm/tf32" else "highest")
        self.precision = PRECISIONS[workload.id]
        self.multiply = getattr(torch, self.precision.multiply)
        operands, product = getattr(torch, self.precision.operands), getattr(torch, self.precision.product)
        self.options: dict[str, Any] = {}
        if workload.id == "gemm/fp8":
            one = torch.ones((), dtype=torch.float32, device=device)
            self.options = {"scale_a": one, "scale_b": one, "out_dtype": product, "use_fast_accum": False}
        shape = (workload.size, workload.size)
        # Row-major by column-major reaches cuBLAS as TN.
        self.copies = [
            (
                uniform(shape, operands, device),
                uniform(shape, operands, device).t(),
                torch.zeros(shape, dtype=product, device=device),
            )
            for _ in range(workload.copies)
        ]

    def launch(self, index: int) -> None:
        left, right, product = self.copies[index % len(self.copies)]
        self.multiply(left, right, out=product, **self.options)

    def is_right(self) -> bool:
        left, right, product = self.copies[-1]
        expected = left[-32:].cpu().double() @ right.t()[-32:].cpu().double().t()
        error = product[-32:, -32:].cpu().double() - expected
        return bool(error.norm() <= self.precision.tolerance * expected.norm())


class Copy:
    def __init__(self, workload: Workload, device: torch.device) -> None:
        words = workload.size // 4

        def array(on_host: bool) -> torch.Tensor:
            return torch.empty(
                words, dtype=torch.float32, device="cpu" if on_host else device, pin_memory=on_host
            )

        self.source = array(workload.id == "transfer/h2d").uniform_(-1, 1)
        self.destination = array(workload.id == "transfer/d2h").zero_()

    def launch(self, _index: int) -> None:
        self.destination.copy_(self.source, non_blocking=True)

    def is_right(self) -> bool:
        return bool(torch.equal(self.source[-4096:].cpu(), self.destination[-4096:].cpu()))


class PyTorch:
    def __init__(self, backend: str) -> None:
        self.on_gpu = backend == "cuda"
        self.device = torch.device("cuda:0" if self.on_gpu else "cpu")
        name = torch.cuda.get_device_name(self.device) if self.on_gpu else "the CPU"
        self.description = f"PyTorch {torch.__version__} on {name}"

    def turn(self, workload: Workload) -> dict[str, Any]:
        """In the form of a measurement in roofmark's record."""
        if reason := self.lacks(workload):
            return {"status": "unsupported", "reason": reason}
        try:
            return self.measure(workload)
        finally:
            if self.on_gpu:
                torch.cuda.empty_cache()

    def lacks(self, workload: Workload) -> str | None:
        if not workload.is_gemm:
            return None
        precision = PRECISIONS[workload.id]
        for name in (precision.operands, precision.multiply):
            if not hasattr(torch, name):
                return f"there is no torch.{name}"
        if precision.multiply == "_scaled_mm" and torch.__version__ < "2.5.0a0":
            return "torch._scaled_mm has another form before PyTorch 2.5"
        if self.on_gpu and torch.cuda.get_device_capability(self.device) < precision.least_capability:
            return "needs compute capability {}.{}".format(*precision.least_capability)
        return None

    def measure(self, workload: Workload) -> dict[str, Any]:
        torch.manual_seed(1)
        work = Gemm(workload, self.device) if workload.is_gemm else Copy(workload, self.device)
        burst, sustained = sample(workload, lambda launches: self.time(work.launch, launches))
        if not work.is_right():
            return {"status": "wrong-result", "reason": "its output differs from the reference"}
        return {
            "status": "ok",
            "value": statistics.median(sustained),
            "best": max(burst + sustained),
            "samples": sustained,
            "tool": self.description,
        }

    def time(self, launch: Callable[[int], None], launches: int) -> float:
        if not self.on_gpu:
            started = time.perf_counter()
            for index in range(launches):
                launch(index)
            return time.perf_counter() - started
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for index in range(launches):
            launch(index)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000
