"""Plain-torch stand-ins for the C++ CPU kernels that vLLM's CUDA wheel lacks. A vLLM plugin."""

import torch
import torch.nn.functional as F


def slot_mapping(starts, positions, table, slots, block):
    rows = torch.repeat_interleave(starts.diff().clamp(min=0))
    at = positions[: len(rows)]
    slots[: len(rows)] = table[rows, at // block] * block + at % block


def store(key, value, key_cache, value_cache, slots, *_, **__):
    block, count = key_cache.shape[2], len(slots)
    kept = slots >= 0
    slots = slots[kept]
    key_cache[slots // block, :, slots % block] = key[:count][kept]
    value_cache[slots // block, :, slots % block] = value[:count][kept]


def attend(
    query, key_cache, value_cache, output, query_start_loc, seq_lens, scale, block_table, **_
):
    block, starts = key_cache.shape[2], query_start_loc.tolist()
    for start, end, length, blocks in zip(starts, starts[1:], seq_lens.tolist(), block_table):
        if start == end:
            continue
        used = blocks[: -(-length // block)]
        key, value = (
            cache[used].transpose(0, 1).flatten(1, 2)[None, :, :length]
            for cache in (key_cache, value_cache)
        )
        mask = torch.ones(end - start, length, dtype=torch.bool).tril(length - end + start)
        output[start:end] = F.scaled_dot_product_attention(
            query[start:end].transpose(0, 1)[None], key, value, mask, scale=scale, enable_gqa=True
        )[0].transpose(0, 1)


def mix_experts(output, hidden, up, down, _up_bias, _down_bias, weights, chosen, *_):
    output.zero_()
    for expert in range(len(up)):
        gate, value = F.linear(hidden, up[expert]).chunk(2, -1)
        share = (weights * (chosen == expert)).sum(-1, keepdim=True)
        output += share * F.linear(F.silu(gate) * value, down[expert])


def gather_unequal(group, tensors, dim, sizes):
    gathered = []
    for tensor in tensors:
        whole = tensor.new_zeros(sum(sizes), *tensor.shape[1:])
        whole.split(sizes, dim)[group.rank_in_group].copy_(tensor)
        gathered.append(group.all_reduce(whole))
    return gathered


def scatter_unequal(group, tensor, dim, sizes):
    return group.all_reduce(tensor.clone()).split(sizes, dim)[group.rank_in_group]


def gumbel_argmax(logits, seeds):
    noise = torch.empty_like(logits)
    for row, seed in zip(noise, seeds.tolist()):
        row.exponential_(generator=torch.Generator().manual_seed(seed))
    return (logits - noise.log()).argmax(-1)


def register():
    from vllm import _custom_ops as ops
    from vllm.distributed.device_communicators.cpu_communicator import CpuCommunicator
    from vllm.model_executor.layers import utils

    CpuCommunicator.all_gatherv = gather_unequal
    CpuCommunicator.reduce_scatterv = scatter_unequal
    ops.cpu_attn_get_scheduler_metadata = lambda **_: None
    ops.cpu_attn_reshape_and_cache = store
    ops.cpu_attention_with_kv_cache = attend
    utils.check_cpu_sgl_kernel = lambda *_: False  # The AMX kernels.
    kernels = torch.ops._C
    kernels.init_cpu_memory_env = lambda nodes: None
    kernels.compute_slot_mapping_kernel_impl = slot_mapping
    kernels.prepack_moe_weight = lambda weight, packed, _: packed.copy_(weight)
    kernels.cpu_fused_moe = mix_experts
    kernels.greedy_argmax = lambda logits: logits.argmax(-1)
    kernels.fused_gumbel_argmax = gumbel_argmax
    # Layers look these up when they are built, and never call them with custom ops off.
    kernels.silu_and_mul = kernels.gelu_new = None
