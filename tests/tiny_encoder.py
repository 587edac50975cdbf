"""A randomly initialised BERT that knows the generated texts, and is small enough to test with."""

from pathlib import Path
from string import ascii_lowercase, digits, punctuation

from corpora import WORDS

FOLDER = str(Path(__file__).parents[1] / "build" / "tiny_encoder")
LIMIT = 34


def write():
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    letters = [*ascii_lowercase, *digits]
    pieces = [
        *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
        *WORDS,
        *letters,
        *punctuation,
        *(f"##{letter}" for letter in letters),
    ]
    vocab = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    BertTokenizer(vocab=vocab, do_lower_case=True, model_max_length=LIMIT).save_pretrained(FOLDER)
    config = BertConfig(
        vocab_size=len(vocab),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=64,
        initializer_range=0.2,
    )
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = BertModel(config)
    model.embeddings.position_embeddings.weight.data *= 0.2
    model.save_pretrained(FOLDER)
