"""What a saved estimator holds: dictionaries of arrays and built-in values, under fixed names.

A file names no private class, so the code is free to move. ``RECORDS`` is the format: a name there
never changes without a new ``FORMAT_VERSION`` and a migration.
"""

from dataclasses import is_dataclass
from importlib import import_module
from operator import attrgetter
from types import UnionType
from typing import Any, SupportsIndex, TypeVar, get_args, get_origin, get_type_hints

import scipy.sparse as sp

T = TypeVar("T")

FORMAT_VERSION = 3

_PACKAGE = "sk_textgraph"
_ARCHITECTURE = (
    "n_classes window gnn n_layers sequence_model n_sequence_layers aggregator hidden_size seed"
)

# For each dataclass that is saved, the names in the file. Where an attribute has been renamed,
# write "name_in_the_file=attribute". An attribute that is not listed is not saved.
RECORDS = {
    # Texts and labels.
    "TextSettings": "window tokenizer lowercase stop_words min_df max_features tokenizer_version "
    "graph table column skipped_markup",
    "Table": "columns",
    "Column": "name kind edges unit has_strays zones form measure placeholders by_value by_parts "
    "n_cells n_distinct pending",
    "Layout": "prefixes length_power value_weight",
    "Vocabulary": "readable digests salt folds_accents",
    "Classes": "",
    "Tags": "form thresholds",
    "TagForm": "container dtype",
    "Repeats": "index factor offsets",
    "CopyIndex": "signatures boilerplate",
    "Trials": "by_confidence right_by_confidence right_by_typicality by_prediction of_paths",
    "PathTrials": "by_confidence right_by_confidence",
    "Hierarchy": "names paths",
    "TrainingSummary": "n_texts class_sizes hashes leaking_columns frequencies log_lengths "
    "unknown_shares has_every_word",
    # The linear model, and what is built on it.
    "EvidenceModel": "linear network encoder=head incremental neighbours=word_sources streams",
    "LinearModel": "extractor graphs calibration log_prior",
    "FeatureExtractor": (
        "window vocabulary edges subword_keys subword_rule layout least_edge_count n_far_gaps"
    ),
    "SubwordRule": "sizes longest_word power",
    "ClassGraphs": "svm pmi",
    "LinearSVM": "nodes edges subword_weights subword_idf intercepts odds_offsets class_sizes "
    "n_texts gains smoothing index",
    "ClassIndex": "votes commonest",
    "Evidence": "counts totals weights idf",
    "Calibration": "scales bias rest",
    "EncoderHead": "gain weights bias probe",
    "IncrementalState": (
        "windows params weight_unit n_held_out holders hidden_subwords support cost_factor"
    ),
    "Holders": "is_shared fingerprints",
    "SubwordCounts": "by_class totals",
    "WindowTotals": "singles windows unjoined",
    "DefaultNetwork": "weights loss architecture node_features ranks is_propagated label_nodes",
    "LabelNodes": "stems weights",
    "DefaultArchitecture": f"{_ARCHITECTURE} gated_features context_features n_candidates "
    "largest_correction n_embedded vector_shape longest_unknown_run",
    # The published DGoW-GNN.
    "PublishedModel": "weights loss log_prior architecture vocabulary graphs",
    "PublishedArchitecture": f"{_ARCHITECTURE} n_nodes vector_shape is_propagated",
    "OneHotGraphs": "n_classes n_words keys adjacency absent",
    # The Label GCN.
    "LabelGCNModel": "vocabulary log_prior text_edges table matrices word_vectors label_vectors",
    "TextEdges": "factors degrees lead_bonus lead_length",
    # RGCN-BERT.
    "RGCNBertModel": "vocabulary log_prior architecture weights encoder max_length "
    "graph_stage=stage",
    "GraphStage": "graph extractor n_layers",
    "MixedGraph": "edges svm",
    "TypedGraph": "means relations offsets",
    "HeadArchitecture": "n_classes encoder_size n_node_features hidden_size n_layers n_bases "
    "logit_scale constants",
    "Constants": "lead_lengths lead_scale text_scale node_scale head_share linear_share",
    # The baselines.
    "BaselineModel": "vocabulary log_prior architecture weights",
    "BaselineArchitecture": "n_classes n_words embedding_size is_pretrained hidden_size n_layers "
    "window topics",
    # The transformers.
    "Scorer": "extractor graphs",
    "WindowCounts": "graph word singles pairs windows",
    "TermWeights": "graphs words edges=edge_keys factors mean_length dtype power lead_bonus "
    "lead_length b norm",
    "TermGraphs": "window directed weighted centrality damping tolerance",
}


def to_plain(value: Any) -> Any:
    """Return a record or a sparse matrix as a dictionary, and any other value as it is."""
    if isinstance(value, sp.csr_array):
        return {"csr": (value.data, value.indices, value.indptr), "shape": value.shape}
    if isinstance(value, list) and value and _is_record(type(value[0])):
        return list(map(to_plain, value))
    if not _is_record(type(value)):
        return value
    attributes = attributes_by_name(type(value))
    return {name: to_plain(getattr(value, attribute)) for name, attribute in attributes.items()}


def from_plain(kind: type[T], saved: Any, /, **given: Any) -> T:
    """Undo ``to_plain``, by the annotations. ``given`` are attributes that the caller supplies."""
    if saved is None:
        return saved  # type: ignore[return-value]
    if isinstance(kind, UnionType):  # something, or None
        return from_plain(get_args(kind)[0], saved)
    if kind is sp.csr_array:
        return kind(saved["csr"], saved["shape"])  # type: ignore[call-arg]
    if get_origin(kind) is list and _is_record(item := get_args(kind)[0]):
        return [from_plain(item, each) for each in saved]  # type: ignore[return-value]
    if not _is_record(kind):
        return saved
    annotations = get_type_hints(kind)
    values = {
        attribute: from_plain(annotations[attribute], saved[name])
        for name, attribute in attributes_by_name(kind).items()
        # A field that is newer than the file gets its default.
        if name in saved and attribute not in given
    }
    return kind(**values, **given)


def attributes_by_name(kind: type) -> dict[str, str]:
    """Return the attribute of a record that each name in the file stands for."""
    entries = (entry.partition("=") for entry in RECORDS[kind.__name__].split())
    return {name: attribute or name for name, _, attribute in entries}


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) and kind.__module__.startswith(f"{_PACKAGE}.")


def reduce_by_public_name(instance: Any, protocol: SupportsIndex) -> Any:
    """Pickle a public class as its public name, and a user's subclass in the usual way."""
    usual = object.__reduce_ex__(instance, protocol)
    kind = type(instance)
    for namespace in "", "baselines.":
        home = import_module(f"{_PACKAGE}.{namespace}".rstrip("."))
        if getattr(home, kind.__name__, None) is kind:
            return (_restore, (namespace + kind.__name__,), *usual[2:])
    return usual


def _restore(name: str) -> Any:
    """Return an empty instance of a public class. Every saved model names this function."""
    kind = attrgetter(name)(import_module(_PACKAGE))
    return kind.__new__(kind)


_restore.__module__ = _PACKAGE
