"""Downloads IBM's Granite 4.0 350M and writes it as an 8-bit GGUF file, for llama.cpp.

It needs gguf, huggingface_hub and numpy, and no torch. Usage: granite_to_gguf.py OUTPUT
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

REPOSITORY = "ibm-granite/granite-4.0-350m"
Q8 = gguf.GGMLQuantizationType.Q8_0
IN_A_LAYER = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "shared_mlp.output_linear": "ffn_down",
}


def fetched(name: str) -> Path:
    return Path(hf_hub_download(REPOSITORY, name))


class Weights:
    """A safetensors file of BF16, which numpy has no type for."""

    def __init__(self, path: Path) -> None:
        raw = np.memmap(path, np.uint8, "r")
        start = 8 + int.from_bytes(bytes(raw[:8]), "little")
        self._index, self._data = json.loads(bytes(raw[8:start])), raw[start:]

    def __getitem__(self, name: str) -> np.ndarray:
        entry = self._index[f"model.{name}.weight"]
        halves = self._data[slice(*entry["data_offsets"])].view(np.uint16)
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def tensors(weights: Weights, config: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    yield "token_embd", weights["embed_tokens"]  # it serves as the output matrix too
    yield "output_norm", weights["norm"]
    for layer in range(config["num_hidden_layers"]):
        for theirs, ours in IN_A_LAYER.items():
            yield f"blk.{layer}.{ours}", weights[f"layers.{layer}.{theirs}"]
        for part, heads in (("q", config["num_attention_heads"]), ("k", config["num_key_value_heads"])):
            matrix = weights[f"layers.{layer}.self_attn.{part}_proj"]  # llama.cpp pairs rotary rows otherwise
            yield (
                f"blk.{layer}.attn_{part}",
                matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape),
            )
        gate, up = np.split(weights[f"layers.{layer}.shared_mlp.input_linear"], 2)
        yield f"blk.{layer}.ffn_gate", gate
        yield f"blk.{layer}.ffn_up", up


def describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    tokenizer = json.loads(fetched("tokenizer.json").read_bytes())
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = (
            added["content"],
            gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED,
        )
    texts, kinds = zip(*(tokens[number] for number in range(config["vocab_size"])), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list(list(texts))
    writer.add_token_types(list(kinds))
    writer.add_token_merges(
        [each if isinstance(each, str) else " ".join(each) for each in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(fetched("chat_template.jinja").read_text(encoding="utf-8"))


def convert(output: Path) -> None:
    config, draft = json.loads(fetched("config.json").read_bytes()), output.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "granite")  # its config says hybrid, but every layer is attention
    describe(writer, config)
    add_tokenizer(writer, config)
    for name, values in tensors(Weights(fetched("model.safetensors")), config):
        if values.ndim == 1:
            writer.add_tensor(f"{name}.weight", values)
        else:
            writer.add_tensor(f"{name}.weight", gguf.quants.quantize(values, Q8), raw_dtype=Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(output)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
