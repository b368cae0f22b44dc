"""Decodes with a cache of fixed size, so that the step for one token can be compiled and replayed."""

import copy
import functools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from fusescope.switches.guards.guard import Guard, first_line_of

# With any other argument, the script could see the cache, or what the steps have given out.
_PLAIN_ARGUMENTS = {
    *("inputs", "input_ids", "attention_mask", "generation_config", "num_beams", "use_cache"),
    *("max_new_tokens", "min_new_tokens", "max_length", "min_length", "pad_token_id", "eos_token_id"),
    *("do_sample", "temperature", "top_k", "top_p", "min_p", "repetition_penalty", "no_repeat_ngram_size"),
}
_SHORTEST_CACHE, _LONGEST_CACHE, _MOST_SIZES = 256, 8192, 4


def _has_hooks(model: nn.Module) -> bool:
    everywhere = nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks
    return bool(everywhere) or any(own._forward_hooks or own._forward_pre_hooks for own in model.modules())


def _cache_size(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[int, int] | None:
    """Its rows and its length, if the call is one that only asks for tokens."""
    tokens: Any = args[0] if args else kwargs.get("input_ids", kwargs.get("inputs"))
    given = kwargs.get("generation_config")

    def setting(name: str) -> Any:
        values = (kwargs.get(name), getattr(given, name, None), getattr(model.generation_config, name, None))
        return next((own for own in values if own is not None), None)

    others = ("cache_implementation", "return_dict_in_generate", "prompt_lookup_num_tokens", "guidance_scale")
    if (
        len(args) > 1
        or not kwargs.keys() <= _PLAIN_ARGUMENTS
        or not (torch.is_tensor(tokens) and tokens.dim() == 2)
        or any(map(setting, (*others, "penalty_alpha", "prefill_chunk_size", "assistant_early_exit")))
        or max(setting("num_beams") or 1, setting("num_return_sequences") or 1) > 1
        or setting("use_cache") is False
        or not getattr(model, "_can_compile_fullgraph", False)
        or model.config.is_encoder_decoder
        or model.training
        or threading.current_thread() is not threading.main_thread()
        or _has_hooks(model)
    ):
        return None
    new_tokens = setting("max_new_tokens")
    length = tokens.shape[1] + new_tokens if new_tokens else setting("max_length")
    if not length or not tokens.shape[1] < length <= _LONGEST_CACHE:
        return None
    return len(tokens), max(_SHORTEST_CACHE, 1 << (length - 1).bit_length())


class _Decoder:
    """Of one model. It keeps one cache, since a CUDA graph is recorded for its addresses."""

    def __init__(self) -> None:
        self.sizes: set[tuple[Any, ...]] = set()
        self._size: tuple[Any, ...] = ()
        self._cache: Any = None

        def step(plain: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
            return plain(**kwargs)

        self._step = torch.compile(step, mode="reduce-overhead", dynamic=False)

    def empty_cache(self, model: Any, rows: int, length: int) -> Any:
        kind = rows, model.dtype, model.device, torch.is_inference_mode_enabled()
        if self._size[1:] != kind or self._size[0] < length:
            self._size, self._cache = (length, *kind), None
            self._cache = sys.modules["transformers"].StaticCache(config=model.config, max_cache_len=length)
            self.sizes.add(self._size)
        self._cache.reset()
        return self._cache

    def call(self, plain: Callable[..., Any], calls: list[None], *args: Any, **kwargs: Any) -> Any:
        calls.append(None)
        if args or len(calls) == 1:  # The prompt has another length each time.
            return plain(*args, **kwargs)
        torch.compiler.cudagraph_mark_step_begin()
        return self._step(
            plain,
            {
                name: own.clone(memory_format=torch.contiguous_format) if torch.is_tensor(own) else own
                for name, own in kwargs.items()
            },
        )


def use_static_caches(guard: Guard, on_use: Callable[[], None] = lambda: None) -> Callable[[], None]:
    """Returns what undoes it."""
    owner = sys.modules["transformers.generation.utils"].GenerationMixin
    plain_generate = owner.generate
    decoders: weakref.WeakKeyDictionary[Any, _Decoder] = weakref.WeakKeyDictionary()

    def generate_statically(model: Any, size: tuple[int, int], args: Any, kwargs: dict[str, Any]) -> Any:
        decoder = decoders[model] = decoders.get(model) or _Decoder()
        options = {"past_key_values": decoder.empty_cache(model, *size), "disable_compile": True}
        if given := kwargs.get("generation_config"):  # It refuses settings beside one of these.
            options["generation_config"] = copy.deepcopy(given)
            options["generation_config"].disable_compile = options.pop("disable_compile")
        if len(decoder.sizes) > _MOST_SIZES:
            raise ValueError("the sizes keep changing")
        earlier = model._compiled_call_impl
        model._compiled_call_impl = functools.partial(decoder.call, earlier or model._call_impl, [])
        try:
            return plain_generate(model, *args, **kwargs | options)
        finally:
            model._compiled_call_impl = earlier

    @functools.wraps(plain_generate)
    def generate(model: Any, *args: Any, **kwargs: Any) -> Any:
        size = None if guard.reason_to_stay_aside else _cache_size(model, args, kwargs)
        if size is None:
            return plain_generate(model, *args, **kwargs)
        on_use()
        draws = torch.get_rng_state(), torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        try:
            return generate_statically(model, size, args, kwargs)
        except Exception as error:
            guard.step_aside(f"generating failed ({first_line_of(error)})")
        decoders.clear()
        torch.set_rng_state(draws[0])
        torch.cuda.set_rng_state_all(draws[1])
        return plain_generate(model, *args, **kwargs)

    owner.generate = generate
    return lambda: setattr(owner, "generate", plain_generate)
