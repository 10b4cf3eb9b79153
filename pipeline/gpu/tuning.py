"""Autotuning: each case is tuned once, by the GPU's time, and all its rounds run that choice.

Libraries' own tuners time a short kernel's launch rather than the kernel, are disturbed by the
other processes, and reuse a choice that was made for another shape. So their trials are timed here.
"""

import json
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import triton.testing
from triton.runtime.autotuner import Autotuner

from pipeline.gpu.faults import Fault
from pipeline.gpu.jobs import digest
from pipeline.gpu.timers import CYCLES_PER_NS
from pipeline.gpu.turns import Turns

# Longer than a busy host takes to queue one trial.
HOLD_NS = 300_000
FIRST_TRIALS, MOST_TRIALS, TRIALS_MS = 3, 15, 2.0
LEADERS = 6


class Tuner:
    def __init__(self, choices: Path, turns: Turns, flush: Callable[[], None]) -> None:
        self.choices, self.turns, self.flush = choices, turns, flush
        self.case_id = ""
        self.triton_tuners: list[Any] = []
        choices.mkdir(parents=True, exist_ok=True)

    def start_case(self, case_id: str) -> None:
        self.case_id = case_id
        while self.triton_tuners:
            self.triton_tuners.pop().cache.clear()

    def _trials_ms(self, run: Callable[[], Any], count: int) -> list[float]:
        pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
        for start, end in pairs:
            self.flush()
            torch.cuda._sleep(HOLD_NS * CYCLES_PER_NS)
            start.record()
            run()
            end.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in pairs]

    def time_ms(self, run: Callable[[], Any], most_trials: int = MOST_TRIALS) -> float:
        run()  # This compiles, which needs no turn on the GPU.
        with self.turns.alone():
            trials = self._trials_ms(run, FIRST_TRIALS)
            count = min(int(TRIALS_MS / max(min(trials), 1e-3)), most_trials)
            trials += self._trials_ms(run, count - FIRST_TRIALS)
        # Other processes' first calls take no turn, and can only lengthen a trial.
        return sorted(trials)[len(trials) // 4]

    def choice(self, name: str, options: Sequence[str], tune: Callable[[], str]) -> str:
        """What an earlier round of this case chose, or else what `tune` chooses now."""
        path = self.choices / f"{digest([self.case_id, name])}.json"
        if path.exists() and (chosen := json.loads(path.read_bytes())) in options:
            return chosen
        chosen = tune()
        path.with_suffix(".new").write_text(json.dumps(chosen), encoding="utf-8")
        path.with_suffix(".new").replace(path)
        return chosen

    def quickest(self, calls: Mapping[str, Callable[[], Any]]) -> str:
        times: dict[str, float] = {}
        faults: list[Exception] = []
        search = digest([self.case_id, list(calls)])
        for option in _shuffled(list(calls)):
            # An option that hung or crashed an earlier process left this file behind.
            attempt = self.choices / f"{digest([search, option])}.attempt"
            if attempt.exists():
                faults.append(Fault(f"its option {option} hung or crashed"))
                continue
            attempt.write_text(option, encoding="utf-8")
            try:
                times[option] = self.time_ms(calls[option], FIRST_TRIALS)
            except Exception as error:  # As in any autotuner, some options do not fit the shape.
                faults.append(error)
            attempt.unlink()
        if not times:
            raise faults[0]
        # The first pass is short, so the leaders are timed again.
        leaders = sorted(times, key=times.__getitem__)[:LEADERS]
        return min(leaders, key=lambda option: self.time_ms(calls[option]))


_tuner: Tuner | None = None


def _shuffled(options: Sequence[Any]) -> list[Any]:
    """Processes that need the same kernels then compile different ones, and share them on disk."""
    return random.SystemRandom().sample(options, len(options))


def fastest(name: str, options: Mapping[Any, Callable], *inputs: Any) -> Callable:
    """For an entrant's `prepare_` function: the option that is fastest on these inputs."""
    named = {str(key): option for key, option in options.items()}
    if _tuner is None or len(named) == 1:
        return next(iter(named.values()))
    calls = {key: partial(option, *inputs) for key, option in named.items()}
    return named[_tuner.choice(name, list(named), partial(_tuner.quickest, calls))]


def install(tuner: Tuner, with_inductor: bool) -> None:
    """From now on, Triton's autotuner, Inductor's and `fastest` go through `tuner`."""
    global _tuner
    _tuner = tuner

    def do_bench(fn: Callable[[], Any], *_: Any, quantiles: Any = None, **__: Any) -> Any:
        ms = tuner.time_ms(fn)
        return [ms] * len(quantiles) if quantiles and len(quantiles) > 1 else ms

    def recall_or_tune(triton_tuner: Any, key: Any, configs: Any, benchmark: Callable) -> bool:
        def tune() -> str:
            benchmark()
            return str(triton_tuner.cache[key])

        options = {str(config): config for config in configs}
        name = f"{triton_tuner.base_fn.__module__}.{triton_tuner.base_fn.__name__} {key}"
        triton_tuner.cache[key] = options[tuner.choice(name, list(options), tune)]
        tuner.triton_tuners.append(triton_tuner)
        return True

    prune = Autotuner.prune_configs
    Autotuner.prune_configs = lambda *arguments: _shuffled(prune(*arguments))
    Autotuner.check_disk_cache = recall_or_tune
    triton.testing.do_bench = do_bench
    if with_inductor:
        from torch._inductor.runtime.benchmarking import benchmarker

        benchmarker.benchmark_gpu = lambda run, *_, **__: tuner.time_ms(run)
