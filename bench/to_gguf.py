"""Convert a small Llama-shaped model with SmolLM's tokenizer from safetensors to GGUF.

    python bench/to_gguf.py FOLDER_OR_NAME model.gguf

A packaged llama.cpp may have no converter. Needs `pip install gguf safetensors huggingface_hub`.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import numpy as np
import safetensors

QUANTISED = gguf.GGMLQuantizationType.Q8_0


def convert(model: str, target: Path) -> None:
    folder = Path(model)
    if not folder.is_dir():
        wanted = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
        folder = Path(huggingface_hub.snapshot_download(model, allow_patterns=wanted))
    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    if config["model_type"] != "llama" or config["vocab_size"] != 49152:
        sys.exit(f"{model} is not of the SmolLM2 family. Give a .gguf file of it instead.")
    writer = gguf.GGUFWriter(target, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, tokenizer, config)
    writer.add_chat_template(chat["chat_template"])
    add_weights(writer, folder / "model.safetensors", config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, read: dict[str, Any], config: dict[str, Any]) -> None:
    numbers, merges = read["model"]["vocab"], read["model"]["merges"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in read["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in special else kinds.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, path: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in sorted(safetensors.deserialize(path.read_bytes())):
        stored = gguf.GGMLQuantizationType[tensor["dtype"]]
        data = gguf.dequantize(np.frombuffer(tensor["data"], np.uint8), stored)
        data = data.reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2]):  # llama.cpp rotates neighbours, not halves
            data = data.reshape(count, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        known = names.get_name(name, try_suffixes=[".weight"])
        if data.ndim == 1:
            writer.add_tensor(known, data)
        else:
            writer.add_tensor(known, gguf.quantize(data, QUANTISED), raw_dtype=QUANTISED)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(sys.argv[1], Path(sys.argv[2]))
