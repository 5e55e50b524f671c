"""An SGLang plugin. Data-parallel ranks pad their batches, which on a CPU only AMX provides for."""


def register():
    from sglang.srt.layers.attention.base_attn_backend import AttentionBackend

    AttentionBackend.get_cpu_graph_seq_len_fill_value = lambda _: 1
