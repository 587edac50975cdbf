"""The linear fitter of ``partial_fit``, which adds a batch to a model that keeps no old texts."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, cast

import numpy as np
from scipy.special import logit

from sk_textgraph._base.model import FitResult, FittedClassifier
from sk_textgraph._base.parameters import draw_seed
from sk_textgraph._data.classes import trust_in_scores
from sk_textgraph._data.folds import FEWEST_TEXTS, splits_among
from sk_textgraph._data.labels import as_labels, encode_labels, materialize, warn_of_spellings
from sk_textgraph._data.repeats import Repeats
from sk_textgraph._data.shortlists import Listing, Logits, Shortlists
from sk_textgraph._data.target import Calibration, Target
from sk_textgraph._data.training_data import LabeledTexts, TrainingData, Weights, read_target
from sk_textgraph._data.weights import mean_weight, trim_outliers
from sk_textgraph._linear.counts import Counts
from sk_textgraph._linear.features import Features
from sk_textgraph._linear.fitting.folds import LinearFit, LinearOptions, calibrate_folds
from sk_textgraph._linear.fitting.result import logits_of_features
from sk_textgraph._linear.fitting.update import BatchTrainer, Growth, IndexMap, prior_for_sizes
from sk_textgraph._linear.graphs import ClassGraphs, WindowTotals
from sk_textgraph._linear.model import EvidenceModel, IncrementalState, SubwordCounts
from sk_textgraph._linear.shortlisting import ClassIndex
from sk_textgraph._linear.svm import LinearSVM
from sk_textgraph._text.copies import FINGERPRINT_SIZE
from sk_textgraph._text.hiding import Holders, hide_unshared, select_and_hide
from sk_textgraph._text.vocabulary import Vocabulary, document_frequency
from sk_textgraph._trust.trials import decide_with_confidence

RECENCY = 4  # what a new held-out text counts as: it was read in graphs more like the present ones
_FEW_TEXTS = 20  # of a class: so few more do not call for folds of their own
# In the calibration, the old one counts as a third of the texts seen, or of this many at most.
_MOST_REMEMBERED = 3000
_LEAST_TRIED = 0.8  # the share of the texts whose classes the earlier trials must have had
_TEXTS_IN_A_PRIOR = 40  # three times what the calibration's own prior counts as
_SURELY_PRESENT = 5  # a fair batch does not lack a class of which it should have this many texts
_LARGEST_ABSENCE = 0.05  # the share of all the texts that such classes may have
_SETTLED = 100  # held-out texts, after which a calibration can tell an unfair batch
_USUAL_SURPRISE = 0.4  # in the log-odds of a mistake, between a batch and what was expected of it
_MOST_TRIALS = 300
_NEVER = -100.0  # the logit of a class that the model has not met
_RARE = 10  # texts that hold a word or an edge


@dataclass(frozen=True, eq=False)
class EarlierFit:
    """The model that a batch is added to."""

    model: EvidenceModel
    state: IncrementalState
    classifier: FittedClassifier

    @property
    def target(self) -> Target:
        return self.classifier.target

    @property
    def has_shortlists(self) -> bool:
        return self.model.svm.index is not None

    @property
    def holders(self) -> Holders:
        if self.state.holders is not None:
            return self.state.holders
        # Format 2 knows only how many texts held a word.
        is_shared = self.model.svm.nodes.totals > 1
        return Holders(
            is_shared, np.zeros((np.count_nonzero(~is_shared), FINGERPRINT_SIZE), np.uint8)
        )

    def class_map(self, target: Target) -> IndexMap:
        return IndexMap(self.target.columns_among(target.names), target.n_classes)

    def class_sizes(self, target: Target) -> np.ndarray:
        """Return the number of earlier texts in each of a batch's classes."""
        return self.class_map(target).expand(self.model.svm.class_sizes)

    def fit_batch(
        self, data: TrainingData, options: LinearOptions, rng: np.random.Generator
    ) -> LinearFit:
        train = data.train
        target = data.target
        linear = self.model.linear
        old_svm = self.model.svm
        if old_svm.index is not None:  # the network has a column for each place
            options = replace(options, shortlist_size=len(old_svm.index.commonest))
        kind = linear.extractor.text_kind
        classes = self.class_map(target)
        old_sizes = self.class_sizes(target)
        sizes = old_sizes + target.sizes
        n_texts = old_svm.n_texts + len(train)
        prior = prior_for_sizes(n_texts, sizes, kind, options.shortlist_size)
        # A table's column may have become a text since the last batch.
        extractor = replace(linear.extractor, layout=data.settings.layout)
        growth = Growth.of(extractor, self.state, train.tokens, data.vocabulary, classes, prior)
        features = growth.extractor.transform(
            train.tokens, data.vocabulary.spellings(train.tokens.words)
        )
        grown_svm = growth.svm(old_svm)
        old_counts = growth.counts(grown_svm, features, self.state.hidden_subwords)
        if options.shortlist_size:
            index = ClassIndex.of(old_counts, grown_svm.idfs, options.shortlist_size)
            grown_svm = replace(grown_svm, index=index)
        trainer = BatchTrainer(
            features,
            target.members,
            train.weights,
            draw_seed(rng),
            shortlist_size=options.shortlist_size,
            earlier=grown_svm,
            earlier_counts=old_counts,
            earlier_windows=growth.windows(self.state.windows.counts(linear.graphs)),
            earlier_cost_factor=self.state.cost_factor,
            is_exclusive=target.is_exclusive,
        )

        assert options.cv is not None
        share = max(len(train) / n_texts, np.max(target.sizes / (sizes + _FEW_TEXTS)))
        splits = splits_among(
            train.groups, target.strata, options.cv, share, options.texts_to_hold_out(data), rng
        )
        svm, folds = trainer.cross_fit(splits, data.n_jobs)
        windows = trainer.windows(svm, np.arange(len(train)))
        graphs = ClassGraphs.of(svm, windows)

        # Margins widen as texts are added, so the old scale is first moved as the prior's is.
        old_prior = prior_for_sizes(old_svm.n_texts, old_svm.class_sizes, kind, 0)
        calibrate = partial(self._recalibrate, target, prior.logit_scale / old_prior.logit_scale)
        is_new = ~_are_seen(trainer.earlier, trainer.features)
        fairness = self._fairness(train.take(np.flatnonzero(is_new)))
        relevance = fairness * is_new * _relevance(target, sizes * len(train) / n_texts)
        data = replace(data, train=replace(train, weights=train.weights * relevance))
        support = self.state.support
        fit = calibrate_folds(data, trainer.features, graphs, folds, calibrate, old_sizes, support)
        # The scale follows a lasting drift by degrees, but a network would learn the picking.
        fit = replace(fit, weights=fit.weights * (fairness == 1))
        counts = trainer.earlier_counts + Counts.of(features, target.members, np.arange(len(train)))
        state = replace(
            self.state,
            holders=data.holders,
            hidden_subwords=SubwordCounts.of(counts, features),
            windows=WindowTotals.of(windows, graphs.pmi),
            n_held_out=self.state.n_held_out + float(fit.weights.sum()),
            support=fit.support,
        )
        return replace(fit, incremental=state)

    def _fairness(self, batch: LabeledTexts) -> float:
        """Return a weight that falls from one to zero as a batch's mistakes surprise the model.

        Users send corrections, or the answers that they accepted. Texts that were picked for how
        the model did on them say nothing of how often it is right.
        """
        if self.state.n_held_out < _SETTLED or len(batch) > self.model.svm.n_texts:
            return 1.0
        rows = np.flatnonzero(batch.target.can_be_judged(self.class_sizes(batch.target)))
        if len(rows) < FEWEST_TEXTS:  # too few to show how they were picked
            return 0.0
        sample = batch.take(rows[:: len(rows) // _MOST_TRIALS + 1])
        target = sample.target
        features = self.model.linear.extractor.transform(sample.tokens)
        logits = self._among_new_classes(logits_of_features(self.model, features), target)
        decided, confidence = decide_with_confidence(target, logits)
        chances = target.agrees_with(decided), confidence
        found, expected = (np.sum(chances, axis=1) + 0.5) / (len(sample) + 1)
        noise = 1.5 / np.sqrt(len(sample) * expected * (1 - expected))
        excess = abs(logit(found) - logit(expected)) - max(_USUAL_SURPRISE, noise)
        return float(np.clip(1 - excess, 0, 1) ** 2)

    def _among_new_classes(self, logits: Logits, target: Target) -> Logits:
        values, listing = logits
        columns = self.class_map(target).of_old
        if isinstance(listing, Shortlists):
            return Logits(values, Shortlists(listing.pick(columns), target.n_classes))
        wider = np.full((len(values), target.n_classes), _NEVER)
        wider[:, columns] = values
        return Logits(wider)

    def _recalibrate(
        self,
        target: Target,
        trend: float,
        scores: np.ndarray,
        weights: np.ndarray,
        listing: Listing,
    ) -> Calibration:
        """Correct the old calibration, as far as a batch of this size can."""
        old = self.model.linear.calibration
        classes = self.class_map(target)
        # Between classes, the trust in the scores and the bias are found again.
        trust = trust_in_scores(self.state.support, self.model.svm.class_sizes)
        scales = trend / trust * classes.expand(old.scales, new=old.logit_scale)
        start = Calibration(scales, classes.expand(old.bias) * (not target.is_exclusive))
        remembered = min(self.model.svm.n_texts, _MOST_REMEMBERED)
        weights = weights * min(_TEXTS_IN_A_PRIOR / remembered, 1)
        logits = start.logits(scores, listing)[:, : scores.shape[1]]
        correction = target.calibrate(logits, weights, usual=1, listing=listing)
        bias = correction.scales * start.bias + correction.bias
        return Calibration(correction.scales * start.scales, bias, old.rest)

    def finish(self, data: TrainingData, result: FitResult) -> FittedClassifier:
        """Return the classifier, with thresholds and repeats that allow for the earlier ones."""
        model = cast(EvidenceModel, result.model)
        state = model.incremental
        has_taught = state is not None and state.n_held_out > self.state.n_held_out
        sizes = self.class_sizes(result.target)
        target = result.target.continue_thresholds(self.target, sizes, RECENCY * has_taught)
        fitted = FittedClassifier.of(data, replace(result, target=target))
        before = self.classifier.settings.skipped_markup
        skipped = [kind for kind in fitted.settings.skipped_markup if kind in before]
        fitted = replace(fitted, settings=replace(fitted.settings, skipped_markup=skipped))
        fitted = self._with_earlier_records(fitted)
        # Two indexes of repeats cannot be merged, so the one that knows more of them stays. Its
        # offsets must still have a value for each threshold.
        is_listed_alike = self.has_shortlists == (model.svm.index is not None)
        if len(self.target.thresholds) != len(target.thresholds) or not is_listed_alike:
            return fitted
        return replace(fitted, repeats=max(fitted.repeats, self.classifier.repeats, key=_n_repeats))

    def _with_earlier_records(self, batch: FittedClassifier) -> FittedClassifier:
        """Add the earlier texts to a batch's summary and trials."""
        old_summary, old_trials = self.classifier.summary, self.classifier.trials
        if not (old_summary and old_trials and batch.summary and batch.trials):
            return replace(batch, summary=None, trials=None)
        columns = self.class_map(batch.target).of_old
        word_ids = batch.model.vocabulary.ids_of(self.model.vocabulary)
        summary = batch.summary.after(old_summary, columns, word_ids)
        # Early trials were of a weaker model, so they count for less as others come.
        weight = old_summary.n_texts / summary.n_texts if batch.trials.by_confidence.any() else 1
        if np.count_nonzero(summary.class_sizes) > np.count_nonzero(old_summary.class_sizes):
            # Trials among some of the classes say little about a choice among many more.
            is_tried = old_trials.by_prediction > 0
            before = old_summary.class_sizes[is_tried].sum() / max(old_summary.class_sizes.sum(), 1)
            now = summary.class_sizes[columns[is_tried]].sum() / summary.class_sizes.sum()
            # Where most classes are rare, the trials never did reach that share.
            weight *= now >= _LEAST_TRIED * (1 if before >= _LEAST_TRIED else before)
        return replace(
            batch, summary=summary, trials=batch.trials.after(old_trials, float(weight), columns)
        )


@dataclass(frozen=True, eq=False)
class GrowingCorpus:
    """A batch, and the texts of the earlier ones if there were any."""

    is_whole: ClassVar[bool] = False
    earlier: EarlierFit | None
    declared_classes: Any

    def read_target(self, y: Any, n_texts: int, rows: np.ndarray) -> Target:
        known = None if self.earlier is None else self.earlier.target
        batch = read_target(materialize(y, known is not None and known.holds_lists), n_texts, rows)
        whole = batch if known is None else known.with_names(known.united_names(batch))
        if self.declared_classes is not None:
            whole = whole.with_names(whole.united_names(_declare(self.declared_classes, batch)))
        if not whole.n_classes:
            whole.check_learnable()
        if known is None or whole.n_classes > known.n_classes:
            warn_of_spellings(whole.names)
        # The answers keep the form of the first batch's labels.
        return whole.with_members(whole.names, batch.with_names(whole.names).members)

    def weigh(
        self, target: Target, sample_weight: np.ndarray, class_weight: Any, copies: np.ndarray
    ) -> Weights:
        """The weights are on the scale of the first batch's, and the priors count every batch."""
        sizes = target.sizes
        old_masses: np.ndarray | float = 0.0
        n_old = 0
        if self.earlier is None:
            unit = mean_weight(sample_weight, target, copies)
        else:
            model = self.earlier.model
            unit = self.earlier.state.weight_unit
            sizes = sizes + self.earlier.class_sizes(target)
            n_old = model.svm.n_texts
            old_prior = self.earlier.class_map(target).expand(model.linear.log_prior, -np.inf)
            old_masses = target.prior_masses(old_prior, n_old)

        weights = trim_outliers(sample_weight, target, copies) / unit
        if class_weight is not None:
            if isinstance(class_weight, dict):  # it may name classes that are yet to come
                names = set(target.names.tolist())
                class_weight = {name: class_weight[name] for name in class_weight if name in names}
            factors = target.class_factors(class_weight, np.maximum(sizes, 1))
            weights = weights * target.text_factors(factors) / np.average(factors, weights=sizes)
        log_prior = target.log_prior(old_masses + weights @ target.members, n_old + weights.sum())
        return Weights(weights, log_prior, unit)

    def select_vocabulary(self, train: LabeledTexts, n_texts: int) -> tuple[Vocabulary, Holders]:
        """Add the words that pass ``min_df`` in this batch, as far as ``max_features`` allows."""
        tokens = train.tokens
        settings = train.texts.settings
        if self.earlier is None:
            return select_and_hide(tokens, settings, n_texts, train.copies)
        old = self.earlier.model.vocabulary
        min_df = settings.min_df
        least = min_df if isinstance(min_df, Integral) else min_df * len(tokens)
        is_new = old.find_exactly(tokens.words) < 0
        new = np.flatnonzero(is_new & (document_frequency(tokens) >= max(least, 1)))
        if settings.max_features is not None:
            room = max(settings.max_features - len(old), 0)
            new = new[np.argsort(-tokens.counts[new], kind="stable")[:room]]
        grown = replace(
            old, readable=sorted(old.readable + [tokens.words[i] for i in new.tolist()])
        )
        parts = [
            (self.earlier.holders, grown.ids_of(old)),
            (Holders.of(tokens, train.copies), grown.find_exactly(tokens.words)),
        ]
        n_texts += self.earlier.model.svm.n_texts
        return hide_unshared(grown, Holders.merge(parts, len(grown)), tokens.words, n_texts)


def _declare(classes: Any, batch: Target) -> Target:
    """Return the batch's labels among the classes that ``partial_fit`` was told of."""
    if not np.iterable(classes) or isinstance(classes, str):
        raise TypeError(f"classes must be a list of labels; got {classes!r:.60}.")
    listed = list(classes)
    names, _ = encode_labels(as_labels(listed, len(listed)), allow_one=True)
    known = set(names.tolist())
    if others := [name for name in batch.names.tolist() if name not in known]:
        raise ValueError(
            f"y holds {others!r:.200}, which classes lacks. List them, or leave classes out."
        )
    return batch.with_names(names)


def _relevance(batch: Target, fair: np.ndarray) -> np.ndarray | float:
    """Weigh a batch's texts so that it stands for all the texts, or by zero if it cannot.

    ``fair`` is how many texts of each class a fair sample would have had. Without these weights,
    the calibration and the network would learn to favour the last batch's classes.
    """
    is_missed = (batch.sizes == 0) & (fair >= _SURELY_PRESENT)
    if fair[is_missed].sum() > _LARGEST_ABSENCE * fair.sum():
        return 0.0
    return batch.text_factors((fair + _SURELY_PRESENT) / (batch.sizes + _SURELY_PRESENT))


def _are_seen(earlier: LinearSVM, features: Features) -> np.ndarray:
    """Whether each text has come before, so that no fold can hold it out.

    No text is kept, but the graphs hold all the words and edges of such a text, even its rare ones.
    """
    kinds = (features.nodes, earlier.nodes.totals), (features.edges, earlier.edges.totals)
    unknown = sum(counts @ (totals == 0) for counts, totals in kinds)
    rare = sum(counts @ (totals <= _RARE) for counts, totals in kinds)
    return np.logical_and(unknown == 0, rare > 0)


def _n_repeats(repeats: Repeats | None) -> int:
    return 0 if repeats is None else len(repeats.index.signatures)


def changed_parameter(name: str) -> ValueError:
    return ValueError(
        f"{name} has changed since this model was fitted, and partial_fit cannot follow that. "
        "Set it back, or refit with fit."
    )
